/* Decides which close of a file commits it. The kernel reports every close of every copy of a
 * descriptor alike, and an error can be returned only from those, not from the final release. */
#pragma once

#include "fs/file.h"

/* `opener` opened the descriptor that `caller` is closing, which has that inode number. */
bool file_flush(File *file, const Caller *caller, pid_t opener, uint64_t inode, GError **error);
