/* sftp://[USER@]HOST[:PORT][/PATH]. The path is taken as it is written, like a bucket's prefix. */
#include "sftp/store.h"

/* They become arguments of ssh, which may hand them to a ProxyCommand's shell. */
static bool is_plain(const char *word, const char *also_allowed) {
    for (const char *c = word; *c; c++)
        if (!g_ascii_isalnum(*c) && (unsigned char)*c < 0x80 && !strchr(also_allowed, *c))
            return false;
    return *word && *word != '-';
}

static bool parse_user(SftpAddress *address, const char *end, GError **error) {
    g_autofree char *written = g_strndup(address->authority, (size_t)(end - address->authority));
    address->user = g_uri_unescape_string(written, NULL);
    return (address->user && is_plain(address->user, "._-@+=#,/\\ ")) ||
           error_set(error, EINVAL, "'%s' is not a user name", written);
}

/* A password may have a slash in it, so this looks further than the authority. */
static bool has_password(const char *location, size_t length) {
    const char *colon = memchr(location, ':', length), *at = colon ? strchr(colon, '@') : NULL;
    if (!at || at < location + length)
        return at != NULL;
    bool is_port = colon + 1 + strspn(colon + 1, G_CSET_DIGITS) == location + length;
    return !is_port && !memchr(location, '[', (size_t)(colon - location));
}

bool sftp_address_parse(SftpAddress *address, const char *location, GError **error) {
    size_t length = strcspn(location, "/");
    *address = (SftpAddress){.authority = g_strndup(location, length),
                             .path = g_strdup(location + length)};
    if (has_password(location, length))
        return error_set(error, EINVAL,
                         "a password does not belong in the URL, where every user of this host "
                         "sees it; set " SECRET_VARIABLES "PASSWORD, or give --password-file");
    const char *at = strrchr(address->authority, '@');
    if (at && !parse_user(address, at, error))
        return false;

    const char *host = at ? at + 1 : address->authority;
    bool bracketed = *host == '[' && strchr(host, ']');
    size_t host_length = strcspn(host + bracketed, bracketed ? "]" : ":");
    const char *rest = host + host_length + 2 * bracketed;
    address->host = g_strndup(host + bracketed, host_length);
    if (!is_plain(address->host, bracketed ? ".:%" : "._-+"))
        return error_set(error, EINVAL,
                         "'%s' is not a host; write sftp://[USER@]HOST[:PORT][/PATH]", host);
    if (!*rest || g_str_equal(rest, ":"))
        return true;
    address->port = g_strdup(rest + 1);
    return (*rest == ':' && g_ascii_string_to_unsigned(address->port, 10, 1, 65535, NULL, NULL)) ||
           error_set(error, EINVAL,
                     "'%s' is not a port; a folder is written HOST/PATH, or HOST/~/PATH in the "
                     "home folder",
                     address->port);
}

void sftp_address_clear(SftpAddress *address) {
    g_free(address->authority);
    g_free(address->user);
    g_free(address->host);
    g_free(address->port);
    g_free(address->path);
}
