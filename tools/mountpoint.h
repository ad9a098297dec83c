/* Finds out about a mount point without touching it, as a dead or stuck mount would not answer. */
#pragma once

#include <sys/types.h>

#include "core/error.h"

/* The path as the mount table has it. */
char *mountpoint_resolve(const char *path);
/* Fails unless hourfs is mounted there. `owner`, if given, gets the user who mounted it. */
bool mountpoint_find(const char *resolved, uid_t *owner, GError **error);
