/* Keys for a role, from STS. */
#pragma once

#include "s3/credentials.h"
#include "s3/profile.h"

typedef struct {
    const char *arn, *session_name;
    /* It is assumed with one of these. */
    const Credentials *keys;
    const char *token_file;
} Role;

/* The profile gives the endpoint, and the role's lesser settings. */
bool sts_assume(const KeyQuery *query, Profile *profile, const Role *role, Credentials **found,
                GError **error);
