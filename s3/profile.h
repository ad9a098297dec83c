/* One profile of the AWS CLI's config and credentials files. */
#pragma once

#include "core/error.h"

/* Setting names, in lower case, to values. A setting nested under another is `outer.inner`. */
typedef GHashTable Profile;
/* Set if its keys are from the credentials file, which ranks above the config file. */
#define KEYS_IN_CREDENTIALS_FILE "[credentials]"

/* `name` may be NULL for the one that the environment names, or else the default. Only the default
 * may be missing. The settings of the profile's `services` section are included. */
Profile *profile_load(const char *name, GError **error);
/* NULL if it is not set, or empty. */
const char *profile_get(Profile *profile, const char *setting);
/* The same for the environment. */
const char *environment_get(const char *variable);

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* The option, else the first of the variables, else the first of the profile's settings. */
const char *profile_choose(const char *option, const char *const *variables, Profile *profile,
                           const char *const *settings);
/* The URL that is set for one service, by that variable or setting, or else for all; or NULL. */
const char *profile_endpoint(Profile *profile, const char *variable, const char *setting);
