#include "s3/sts.h"

#include "s3/endpoint.h"
#include "s3/key_call.h"
#include "s3/xml.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Endpoint, endpoint_clear)

static char *form_of(Profile *profile, const Role *role, const char *token) {
    const char *const fields[][2] = {
        {"Action", token ? "AssumeRoleWithWebIdentity" : "AssumeRole"},
        {"Version", "2011-06-15"},
        {"RoleArn", role->arn},
        {"RoleSessionName", role->session_name ? role->session_name : "hourfs"},
        {"WebIdentityToken", token},
        {"ExternalId", token ? NULL : profile_get(profile, "external_id")},
        {"DurationSeconds", profile_get(profile, "duration_seconds")},
    };
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        for (int side = 0; fields[i][1] && side < 2; side++)
            g_ptr_array_add(given, (char *)fields[i][side]);
    return sigv4_query(given);
}

static bool read_keys(const char *source, const GString *reply, Credentials **found,
                      GError **error) {
    g_autofree char *key_id = xml_find(reply, "AccessKeyId"),
                    *secret = xml_find(reply, "SecretAccessKey"),
                    *token = xml_find(reply, "SessionToken"), *end = xml_find(reply, "Expiration");
    return key_id && end ? credentials_make(source, key_id, secret, token, end, found, error)
                         : error_set(error, EACCES, "the reply of STS has no keys");
}

bool sts_assume(const KeyQuery *query, Profile *profile, const Role *role, Credentials **found,
                GError **error) {
    g_autofree char *token = role->token_file ? token_read(role->token_file, error) : NULL;
    g_auto(Endpoint) endpoint = {0};
    if ((role->token_file && !token) ||
        !endpoint_init(&endpoint,
                       profile_endpoint(profile, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url"),
                       error))
        return false;
    g_autofree char *host = endpoint_host(&endpoint, "sts", query->region),
                    *path = g_strconcat(endpoint.base_path, "/", NULL),
                    *url = g_strconcat(endpoint.scheme, "://", host, path, NULL),
                    *form = form_of(profile, role, token),
                    *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, form, -1),
                    *timestamp = sigv4_timestamp(time(NULL));
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(headers, g_strconcat("host: ", host, NULL));
    g_ptr_array_add(headers, g_strdup("content-type: application/x-www-form-urlencoded"));
    if (role->keys)
        sigv4_sign(
            &(SignedRequest){"POST", path, "", headers, hash, query->region, "sts", timestamp},
            role->keys);
    g_autoptr(GString) reply =
        key_call_run(&(KeyCall){"STS", "POST", url, form, headers, query->ca_bundle}, error);
    return (reply && read_keys(token ? "a web identity" : "a role", reply, found, error)) ||
           error_prefix(error, "cannot assume the role '%s': ", role->arn);
}
