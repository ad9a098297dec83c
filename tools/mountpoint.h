/* Finds out about a mount point without touching it, as a dead or stuck mount would not answer. */
#pragma once

#include "core/error.h"

/* The path as the mount table has it. */
char *mountpoint_resolve(const char *path);
bool mountpoint_is_hourfs(const char *resolved);
