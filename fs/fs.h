/* The FUSE filesystem over a lake. */
#pragma once

#include <sys/types.h>

#include "core/lake.h"

/* Attributes of a mount's root, by which `hourfs unmount` talks to the daemon. */
#define FS_XATTR_PID "user.hourfs.pid"
#define FS_XATTR_WRITING "user.hourfs.writing"   /* "1" if a file was just written to */
#define FS_XATTR_UNSTORED "user.hourfs.unstored" /* a line for each file that was not stored */
#define FS_TYPE "hourfs"

typedef struct {
    const char *name; /* in the mount table */
    bool read_only, allow_delete, stored_mtime;
    const char *journal_dir; /* NULL to write through */
    uid_t uid;
    gid_t gid;
    mode_t umask;
    unsigned threads;
    char **fuse_options; /* libfuse's own, one to a string */
} FsOptions;

typedef struct Fs Fs;

/* Borrows `options`. Fails only for an option that libfuse does not know. */
Fs *fs_new(const FsOptions *options, GError **error);
void fs_free(Fs *fs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fs, fs_free)

/* Mounts, calls `ready` from another thread once the mount answers, and serves until it is
 * unmounted or signalled. Fails if anything that was written is not stored by then. */
bool fs_run(Fs *fs, Lake *lake, const char *mountpoint, void (*ready)(void *data), void *data,
            GError **error);
