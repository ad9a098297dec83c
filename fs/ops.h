/* The adapter between libfuse and the rest: unpacks each request, and replies or logs. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

extern const struct fuse_lowlevel_ops fs_operations;
