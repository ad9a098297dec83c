#include "s3/credentials.h"

#include <cjson/cJSON.h>

bool is_header_safe(const char *value) {
    for (const char *c = value; c && *c; c++)
        if (!g_ascii_isprint(*c))
            return false;
    return true;
}

static bool is_one_word(const char *value) {
    return !value || (is_header_safe(value) && !strchr(value, ' '));
}

bool credentials_make(const char *source, const char *key_id, const char *secret, const char *token,
                      const char *expiration, Credentials **found, GError **error) {
    if (!key_id && !secret)
        return true;
    if (!key_id || !secret)
        return error_set(error, EINVAL, "%s has %s", source,
                         key_id ? "an access key id but no secret access key"
                                : "a secret access key but no access key id");
    if (!is_one_word(key_id) || !is_one_word(token))
        return error_set(error, EINVAL,
                         "the access key id or session token in %s has a space, a comment or a "
                         "character that no key has",
                         source);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) end = expiration ? g_date_time_new_from_iso8601(expiration, utc) : NULL;
    if (expiration && !end)
        return error_set(error, EINVAL, "the Expiration from %s is no ISO 8601 time", source);
    *found = g_atomic_rc_box_new(Credentials);
    **found = (Credentials){g_strdup(key_id), g_strdup(secret), g_strdup(token),
                            end ? g_date_time_to_unix(end) : 0, source};
    return true;
}

static const char *text_in(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, name));
    return text && *text ? text : NULL;
}

bool credentials_parse(const char *source, const char *json, Credentials **found, GError **error) {
    cJSON *keys = cJSON_Parse(json);
    const cJSON *version = cJSON_GetObjectItem(keys, "Version");
    const char *token = text_in(keys, text_in(keys, "Token") ? "Token" : "SessionToken");
    bool made =
        !text_in(keys, "AccessKeyId") || (version && cJSON_GetNumberValue(version) != 1)
            ? error_set(error, EACCES, "%s gave no JSON of version 1 with an AccessKeyId", source)
            : credentials_make(source, text_in(keys, "AccessKeyId"),
                               text_in(keys, "SecretAccessKey"), token, text_in(keys, "Expiration"),
                               found, error);
    cJSON_Delete(keys);
    return made;
}

Credentials *credentials_ref(Credentials *credentials) {
    return g_atomic_rc_box_acquire(credentials);
}

static void clear(void *data) {
    const Credentials *credentials = data;
    g_free(credentials->key_id);
    g_free(credentials->secret);
    g_free(credentials->session_token);
}

void credentials_unref(Credentials *credentials) {
    g_atomic_rc_box_release_full(credentials, clear);
}

bool credentials_equal(const Credentials *a, const Credentials *b) {
    return g_str_equal(a->key_id, b->key_id) && g_str_equal(a->secret, b->secret) &&
           g_strcmp0(a->session_token, b->session_token) == 0;
}
