/* Keys from the container or the instance that this runs in. Where there is none, `found` is left.
 */
#pragma once

#include "s3/credentials.h"
#include "s3/profile.h"

bool container_keys(const KeyQuery *query, Credentials **found, GError **error);
bool instance_keys(Profile *profile, Credentials **found, GError **error);
