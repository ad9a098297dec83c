/* The FUSE filesystem over one lake, or over several as the folders of a bridge. */
#pragma once

#include <sys/types.h>

#include "core/lake.h"

/* Attributes of a mount's root, by which `hourfs unmount` talks to the daemon. */
#define FS_XATTR_PID "user.hourfs.pid"
#define FS_XATTR_WRITING "user.hourfs.writing"   /* "1" if a file was just written to */
#define FS_XATTR_UNSTORED "user.hourfs.unstored" /* a line for each file that was not stored */
/* These are of any file or folder. */
#define FS_XATTR_URL "user.hourfs.url"
#define FS_XATTR_REGION "user.hourfs.region"
#define FS_XATTR_PARTITION "user.hourfs.partition" /* the template, where there is a .here */
#define FS_TYPE "hourfs"
#define FS_MOST_SOURCES 100

typedef struct {
    const char *name; /* in the mount table */
    bool read_only, allow_delete, stored_mtime, unsafe_links;
    const char *journal_dir; /* NULL to write through */
    uid_t uid;
    gid_t gid;
    mode_t umask;
    unsigned threads;
    char **fuse_options; /* libfuse's own, one to a string */
} FsOptions;

typedef struct Session Session;

/* Whether libfuse knows this NAME[=VALUE]. */
bool session_takes_option(const char *option);
/* Borrows `options`. Fails only for options that libfuse refuses. */
Session *session_new(const FsOptions *options, GError **error);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Borrows both. `name` is its folder in a bridge, or NULL for the only source. */
void session_add(Session *session, const char *name, Lake *lake);

typedef struct {
    void (*ready)(void *data); /* on another thread, once the mount answers */
    void (*gone)(void *data);  /* once it is unmounted, and before what is queued is stored */
    void *data;
} SessionHooks;

/* Mounts, and serves until it is unmounted or signalled. Fails if anything that was written is not
 * stored by then. */
bool session_run(Session *session, const char *mountpoint, const SessionHooks *hooks,
                 GError **error);

typedef struct {
    uint64_t queued_files, queued_bytes; /* in the journal */
    uint64_t unstored_files;             /* that failed, and were not written again */
} Backlog;

/* Of a source, by the order in which they were added. Safe from any thread while it is mounted. */
Backlog session_backlog(const Session *session, unsigned source);
