/* Opens a name for writing: decides which bytes the file starts with, and where it goes. */
#pragma once

#include "fs/file.h"
#include "fs/resolve.h"

/* `flags` are open(2)'s. Gives a file with one more descriptor, for file_leave. */
File *open_for_writing(Fs *fs, Lens lens, const char *path, int flags, pid_t pid, GError **error);
/* A file that only stands for an object that is stored already, and is in no table. */
File *open_stored(Fs *fs, const Entry *entry, GError **error);

static inline pthread_mutex_t *name_lock(Fs *fs, const char *path) {
    return &fs->name_locks[key_hash(path) % NAME_LOCKS];
}
