/* Finds AWS credentials where the AWS CLI would: in the environment, then in a profile. */
#pragma once

#include "core/error.h"
#include "s3/sigv4.h"

/* Naming a profile skips the environment's keys. Finding none is no error: `found` is NULL. */
bool credentials_find(const char *profile_name, Credentials **found, GError **error);
void credentials_free(Credentials *credentials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Credentials, credentials_free)
bool credentials_equal(const Credentials *a, const Credentials *b);
