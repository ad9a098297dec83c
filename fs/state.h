/* What the parts of the filesystem share.
 *
 * Lock order: a name's lock, a file's or edit's lock, then any one of the tables' own. Only the
 * first two are held while waiting for the store. */
#pragma once

#include <stdatomic.h>

#include "fs/fs.h"

#define NAME_LOCKS 256

typedef struct Fs Fs;
typedef struct File File;
typedef struct Edit Edit;
typedef struct Edits Edits;
typedef struct Nodes Nodes;
typedef struct Pending Pending;
typedef struct Folders Folders;
typedef struct Recent Recent;
typedef struct Unstored Unstored;
typedef struct WriteBehind WriteBehind;

struct Session {
    const FsOptions *options;
    struct fuse_session *fuse;
    GPtrArray *all;     /* each Fs by its number; the first has the root */
    GPtrArray *sources; /* those that have a lake */
};

/* One source in the mount, or the top folder of a bridge. */
struct Fs {
    Session *session;
    const FsOptions *options;
    const char *name; /* in a bridge */
    unsigned number;
    Lake *lake; /* NULL for the top of a bridge */
    int64_t mounted_at;
    _Atomic double last_write; /* by clock_now */
    atomic_uint committing;

    Nodes *nodes;
    Pending *pending;
    Edits *edits; /* NULL unless the store is changed in place */
    Folders *folders;
    Unstored *unstored;
    WriteBehind *write_behind; /* NULL to write through */

    Recent *own;          /* what this mount stored, and so may remove */
    Recent *own_links;    /* the links that it made, which may lead anywhere */
    Recent *looked_up;    /* paths, for guessing where an rsync temporary file will go */
    Recent *forgotten;    /* short names that a copy tool has cleared and is about to write */
    Recent *read_by;      /* which process read which short name */
    Recent *placeholders; /* paths that were created as mktemp does, and left empty */
    Recent *failed;       /* short names whose last delivery did not land */
    Recent *promised;     /* partition folders that a .now link has pointed to */

    /* Make finding a name and starting to write it one step. Chosen by the name's hash. */
    pthread_mutex_t name_locks[NAME_LOCKS];
    /* Held while taking the locks of several edits. */
    pthread_mutex_t gathering;
};

/* The same folder can be seen in three ways. The top of a bridge is no folder of any store. */
typedef enum { LENS_PLAIN, LENS_HERE, LENS_BY_HOUR, LENS_BRIDGE } Lens;

#define AT_END UINT64_MAX
