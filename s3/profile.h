/* One profile of the AWS CLI's config and credentials files. */
#pragma once

#include "core/error.h"

/* Setting names, in lower case, to values. A setting nested under another is `outer.inner`. */
typedef GHashTable Profile;

/* `name` may be NULL for the one that the environment names, or else the default. Only the default
 * may be missing. The settings of the profile's `services` section are included. */
Profile *profile_load(const char *name, GError **error);
/* NULL if it is not set, or empty. */
const char *profile_get(Profile *profile, const char *setting);
/* The same for the environment. */
const char *environment_get(const char *variable);
