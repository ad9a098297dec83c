#include "s3/credentials.h"

#include "s3/profile.h"

/* These go into headers, where a line break would start another. */
static bool is_header_safe(const char *value) {
    for (const char *c = value; c && *c; c++)
        if (!g_ascii_isgraph(*c))
            return false;
    return true;
}

static bool assemble(const char *source, const char *key_id, const char *secret, const char *token,
                     Credentials **found, GError **error) {
    if (!key_id && !secret)
        return true;
    if (!key_id || !secret)
        return error_set(error, EINVAL, "%s has %s", source,
                         key_id ? "an access key id but no secret access key"
                                : "a secret access key but no access key id");
    if (!is_header_safe(key_id) || !is_header_safe(token))
        return error_set(error, EINVAL,
                         "the access key id or session token in %s has a space, a comment or a "
                         "character that no key has",
                         source);
    *found = g_new(Credentials, 1);
    **found = (Credentials){g_strdup(key_id), g_strdup(secret), g_strdup(token)};
    return true;
}

/* Going on with other keys, or none, would act as somebody else than the user meant. */
static bool refuse_source(const char *setting, GError **error) {
    return error_set(error, ENOTSUP,
                     "credentials by %s are not supported; export keys with: "
                     "eval \"$(aws configure export-credentials --format env)\"",
                     setting);
}

bool credentials_find(const char *profile_name, Credentials **found, GError **error) {
    *found = NULL;
    if (!profile_name && !assemble("the environment", environment_get("AWS_ACCESS_KEY_ID"),
                                   environment_get("AWS_SECRET_ACCESS_KEY"),
                                   environment_get("AWS_SESSION_TOKEN"), found, error))
        return false;
    if (*found)
        return true;

    g_autoptr(GHashTable) profile = profile_load(profile_name, error);
    if (!profile)
        return false;
    static const char *const ahead_of_keys[] = {"role_arn", "sso_session", "sso_start_url"};
    for (size_t i = 0; i < G_N_ELEMENTS(ahead_of_keys); i++)
        if (profile_get(profile, ahead_of_keys[i]))
            return refuse_source(ahead_of_keys[i], error);
    if (!assemble("the AWS profile", profile_get(profile, "aws_access_key_id"),
                  profile_get(profile, "aws_secret_access_key"),
                  profile_get(profile, "aws_session_token"), found, error))
        return false;
    return *found || !profile_get(profile, "credential_process") ||
           refuse_source("credential_process", error);
}

void credentials_free(Credentials *credentials) {
    g_free(credentials->key_id);
    g_free(credentials->secret);
    g_free(credentials->session_token);
    g_free(credentials);
}

bool credentials_equal(const Credentials *a, const Credentials *b) {
    return g_str_equal(a->key_id, b->key_id) && g_str_equal(a->secret, b->secret) &&
           g_strcmp0(a->session_token, b->session_token) == 0;
}
