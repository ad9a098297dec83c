#include "s3/endpoint.h"

#include "s3/sigv4.h"

#define HOST_LABEL_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_BYTES HOST_LABEL_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool consists_of(const char *text, const char *bytes, size_t longest) {
    return *text && !text[strspn(text, bytes)] && strlen(text) <= longest;
}

bool region_is_valid(const char *region) {
    return consists_of(region, NAME_BYTES, 63);
}

bool bucket_is_valid(const char *bucket) {
    return consists_of(bucket, NAME_BYTES ".", 255) && *bucket != '.';
}

bool endpoint_init(Endpoint *endpoint, const char *url, GError **error) {
    if (!url) {
        *endpoint = (Endpoint){g_strdup("https"), NULL, g_strdup("")};
        return true;
    }
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    bool secure = g_str_equal(scheme, "https");
    /* The URL is not repeated, in case it holds a password. */
    if ((!secure && !g_str_equal(scheme, "http")) || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri) || g_uri_get_userinfo(uri) || g_uri_get_query(uri))
        return error_set(error, EINVAL,
                         "the endpoint must look like https://HOST[:PORT] or http://HOST[:PORT]");
    g_autoptr(GString) host = g_string_new(NULL);
    bool is_ipv6 = strchr(g_uri_get_host(uri), ':') != NULL;
    g_string_printf(host, is_ipv6 ? "[%s]" : "%s", g_uri_get_host(uri));
    int port = g_uri_get_port(uri);
    if (port > 0 && port != (secure ? 443 : 80))
        g_string_append_printf(host, ":%d", port);
    const char *path = g_uri_get_path(uri);
    *endpoint = (Endpoint){g_strdup(scheme), g_strdup(host->str),
                           g_strndup(path, strlen(path) - (g_str_has_suffix(path, "/") ? 1 : 0))};
    return true;
}

void endpoint_clear(Endpoint *endpoint) {
    g_free(endpoint->scheme);
    g_free(endpoint->host);
    g_free(endpoint->base_path);
}

char *endpoint_host(const Endpoint *endpoint, const char *service, const char *region) {
    const char *domain = g_str_has_prefix(region, "cn-")     ? "amazonaws.com.cn"
                         : g_str_has_prefix(region, "eusc-") ? "amazonaws.eu"
                                                             : "amazonaws.com";
    return endpoint->host ? g_strdup(endpoint->host)
                          : g_strjoin(".", service, region, domain, NULL);
}

void endpoint_address(const Endpoint *endpoint, const char *region, const char *bucket,
                      const char *key, char **host, char **path) {
    /* A name with a dot would not match AWS's wildcard certificate, and /soap is taken. */
    bool in_host =
        !endpoint->host && consists_of(bucket, HOST_LABEL_BYTES, 63) && !g_str_equal(key, "soap");
    g_autofree char *service = endpoint_host(endpoint, "s3", region);
    *host = in_host ? g_strconcat(bucket, ".", service, NULL) : g_steal_pointer(&service);
    g_autofree char *plain =
        in_host ? g_strdup(key) : g_strconcat(bucket, *key ? "/" : "", key, NULL);
    g_autofree char *encoded = sigv4_encode_path(plain);
    *path = g_strconcat(endpoint->base_path, "/", encoded, NULL);
}
