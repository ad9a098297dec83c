#include "sftp/known_hosts.h"

#include <unistd.h>

struct KnownHost {
    const Account *account;
    GHashTable *keys; /* in base64 -> the key's type */
    GHashTable *revoked;
    bool has_authority;
};

static void take_line(KnownHost *known, const char *line) {
    g_auto(GStrv) words = g_regex_split_simple("[ \t\r]+", line, G_REGEX_RAW, 0);
    bool marked = *line == '@';
    if (*line == '#' || g_strv_length(words) < 3U + marked)
        return;
    if (!marked)
        g_hash_table_insert(known->keys, g_strdup(words[2]), g_strdup(words[1]));
    else if (g_str_equal(words[0], "@revoked"))
        g_hash_table_add(known->revoked, g_strdup(words[3]));
    else
        known->has_authority = true;
}

static bool look_up(KnownHost *known, const char *name, GError **error) {
    for (char **file = known->account->known_hosts; *file; file++) {
        if (!g_file_test(*file, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autofree char *output = NULL, *complaint = NULL;
        int status;
        if (!openssh_run((char *[]){"ssh-keygen", "-F", (char *)name, "-f", *file, NULL}, &output,
                         &complaint, &status, error))
            return false;
        g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
        for (char **line = lines; *line; line++)
            take_line(known, g_strstrip(*line));
    }
    return true;
}

KnownHost *known_host_load(const Account *account, GError **error) {
    g_autoptr(KnownHost) known = g_new(KnownHost, 1);
    *known = (KnownHost){account, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    const char *alias = account_setting(account, "hostkeyalias");
    g_autofree char *with_port = g_strdup_printf("[%s]:%s", account->host, account->port);
    if (!alias && !g_str_equal(account->port, "22") && !look_up(known, with_port, error))
        return NULL;
    /* As ssh does, a host that is not on file with its port is looked for without. */
    bool found = g_hash_table_size(known->keys) > 0 || known->has_authority;
    return found || look_up(known, alias ? alias : account->host, error) ? g_steal_pointer(&known)
                                                                         : NULL;
}

void known_host_free(KnownHost *known) {
    g_hash_table_unref(known->keys);
    g_hash_table_unref(known->revoked);
    g_free(known);
}

bool known_host_has_authority(const KnownHost *known) {
    return known->has_authority;
}

static gboolean signs_with(void *key, void *type, void *algorithm) {
    return g_str_equal(type, g_str_has_prefix(algorithm, "rsa-sha2-") ? "ssh-rsa" : algorithm);
}

char *known_host_algorithms(const KnownHost *known) {
    const char *configured = account_setting(known->account, "hostkeyalgorithms");
    g_auto(GStrv) algorithms = g_strsplit(configured ? configured : "", ",", -1);
    GString *fitting = g_string_new(NULL);
    for (char **algorithm = algorithms; *algorithm; algorithm++)
        if (!strstr(*algorithm, "-cert-") &&
            (g_hash_table_size(known->keys) == 0 ||
             g_hash_table_find(known->keys, signs_with, *algorithm)))
            g_string_append_printf(fitting, "%s%s", fitting->len ? "," : "", *algorithm);
    return g_string_free(fitting, false);
}

bool host_key_refuse(HostKeyFault fault, const char *fingerprint, GError **error) {
    static const char *const verdicts[] = {
        [HOST_KEY_UNKNOWN] = "is unknown. If the server's owner confirms it, accept it once with "
                             "sftp or ssh, or name a file that has it with --known-hosts",
        [HOST_KEY_CHANGED] = "has changed, so this may be another server. If its owner confirms "
                             "the new key, remove the old one with ssh-keygen -R",
        [HOST_KEY_REVOKED] = "is revoked",
    };
    return error_set(error, EACCES, "the host key %s %s", fingerprint, verdicts[fault]);
}

bool known_host_verify(const KnownHost *known, const void *key, size_t length, GError **error) {
    g_autofree char *encoded = g_base64_encode(key, length);
    bool revoked = g_hash_table_contains(known->revoked, encoded);
    if (!revoked && g_hash_table_contains(known->keys, encoded))
        return true;
    unsigned char digest[32];
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, key, (gssize)length);
    g_checksum_get_digest(checksum, digest, &(size_t){sizeof digest});
    g_autofree char *padded = g_base64_encode(digest, sizeof digest);
    g_autofree char *fingerprint =
        g_strdup_printf("SHA256:%.*s", (int)strcspn(padded, "="), padded);
    return host_key_refuse(revoked                              ? HOST_KEY_REVOKED
                           : g_hash_table_size(known->keys) > 0 ? HOST_KEY_CHANGED
                                                                : HOST_KEY_UNKNOWN,
                           fingerprint, error);
}
