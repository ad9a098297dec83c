/* How an entry shows to the kernel. */
#pragma once

#include <sys/stat.h>

#include "fs/resolve.h"

#define FILE_VALID_SECONDS 1.0

/* All but its inode number and owner. */
struct stat entry_stat(const Fs *fs, const Entry *entry);
double entry_valid_seconds(const Fs *fs, const Entry *entry);
