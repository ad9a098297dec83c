#include "s3/host_keys.h"

#include <arpa/inet.h>

#include "core/log.h"
#include "s3/key_call.h"

#define CONTAINER "the container's endpoint"
#define INSTANCE "the instance's metadata service"
#define ECS_HOST "169.254.170.2"
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

/* The token and the keys travel in the clear, so not to just any host. */
static bool is_trusted(const char *url, bool *is_local) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = uri && !g_uri_get_userinfo(uri) ? g_uri_get_host(uri) : NULL;
    if (!host)
        return false;
    struct in_addr address;
    *is_local = g_strv_contains(
                    NAMES(ECS_HOST, "169.254.170.23", "fd00:ec2::23", "localhost", "::1"), host) ||
                (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
    return g_str_equal(g_uri_get_scheme(uri), "https") ||
           (*is_local && g_str_equal(g_uri_get_scheme(uri), "http"));
}

bool container_keys(const KeyQuery *query, Credentials **found, GError **error) {
    const char *path = environment_get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    g_autofree char *url = path ? g_strconcat("http://" ECS_HOST, path, NULL)
                                : g_strdup(environment_get("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
    if (!url)
        return true;
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    KeyCall call = {CONTAINER, "GET", url, NULL, headers, query->ca_bundle};
    if (!is_trusted(url, &call.is_local))
        return error_set(error, EINVAL,
                         CONTAINER
                         " must be on loopback, at an address of ECS or EKS, or use https");
    const char *file = environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *token = file ? token_read(file, error)
                                  : g_strdup(environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    if (file && !token)
        return false;
    if (!is_header_safe(token))
        return error_set(error, EINVAL, "the container's token has a line break, or is not ASCII");
    if (token)
        g_ptr_array_add(headers, g_strconcat("authorization: ", token, NULL));
    g_autoptr(GString) reply = key_call_run(&call, error);
    return reply && credentials_parse(CONTAINER, reply->str, found, error);
}

static char *instance_url(Profile *profile) {
    const char *mode = profile_choose(NULL, NAMES("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"),
                                      profile, NAMES("ec2_metadata_service_endpoint_mode"));
    const char *given = profile_choose(NULL, NAMES("AWS_EC2_METADATA_SERVICE_ENDPOINT"), profile,
                                       NAMES("ec2_metadata_service_endpoint"));
    if (given)
        return g_strndup(given, strlen(given) - (g_str_has_suffix(given, "/") ? 1 : 0));
    return g_strdup(mode && g_ascii_strcasecmp(mode, "ipv6") == 0 ? "http://[fd00:ec2::254]"
                                                                  : "http://169.254.169.254");
}

static GString *ask_instance(const char *base, const char *path, const char *token,
                             GError **error) {
    g_autofree char *url = g_strconcat(base, path, NULL);
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(headers, token ? g_strconcat("x-aws-ec2-metadata-token: ", token, NULL)
                                   : g_strdup("x-aws-ec2-metadata-token-ttl-seconds: 300"));
    return key_call_run(&(KeyCall){INSTANCE, token ? "GET" : "PUT", url, NULL, headers,
                                   .is_local = true, .is_probe = !token},
                        error);
}

bool instance_keys(Profile *profile, Credentials **found, GError **error) {
    const char *disabled = environment_get("AWS_EC2_METADATA_DISABLED");
    if (disabled && g_ascii_strcasecmp(disabled, "true") == 0)
        return true;
    g_autofree char *base = instance_url(profile);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GString) token = ask_instance(base, "/latest/api/token", NULL, &failure);
    g_autoptr(GString) role = token && is_header_safe(g_strstrip(token->str))
                                  ? ask_instance(base, ROLES_PATH, token->str, &failure)
                                  : NULL;
    if (token && failure && error_code(failure) != ENOENT)
        return error_copy(error, failure);
    /* This is no instance, or one with no role. */
    if (!role) {
        log_debug("%s", failure ? failure->message : INSTANCE " gave no token");
        return true;
    }
    g_autofree char *name = g_uri_escape_string(g_strstrip(role->str), "+=,@", false);
    g_autofree char *path = g_strconcat(ROLES_PATH, name, NULL);
    g_autoptr(GString) reply = ask_instance(base, path, token->str, error);
    return reply && credentials_parse(INSTANCE, reply->str, found, error);
}
