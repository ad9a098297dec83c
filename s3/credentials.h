/* A set of AWS keys, and how one is made from what a source gives. */
#pragma once

#include "core/error.h"
#include "s3/sigv4.h"

/* What a search for keys goes by. */
typedef struct {
    const char *profile; /* NULL unless an option names it */
    const char *region, *ca_bundle;
} KeyQuery;

/* With neither a key id nor a secret, `found` is left as it is. The last two may be NULL. */
bool credentials_make(const char *source, const char *key_id, const char *secret, const char *token,
                      const char *expiration, Credentials **found, GError **error);
/* From the JSON that programs, containers and instances give. */
bool credentials_parse(const char *source, const char *json, Credentials **found, GError **error);

Credentials *credentials_ref(Credentials *credentials);
void credentials_unref(Credentials *credentials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Credentials, credentials_unref)
bool credentials_equal(const Credentials *a, const Credentials *b);

/* A line break in a header would start another. NULL is safe. */
bool is_header_safe(const char *value);
