/* What the parts of the filesystem share.
 *
 * Lock order: a name's lock, a file's lock, then any one of the tables' own. Only the first two are
 * held while waiting for the store. */
#pragma once

#include <stdatomic.h>

#include "fs/fs.h"

#define NAME_LOCKS 256

typedef struct File File;
typedef struct Nodes Nodes;
typedef struct Pending Pending;
typedef struct Folders Folders;
typedef struct Recent Recent;
typedef struct Unstored Unstored;
typedef struct WriteBehind WriteBehind;

struct Fs {
    const FsOptions *options;
    struct fuse_session *session;
    Lake *lake;
    int64_t mounted_at;
    _Atomic double last_write; /* by clock_now */
    atomic_uint committing;

    Nodes *nodes;
    Pending *pending;
    Folders *folders;
    Unstored *unstored;
    WriteBehind *write_behind; /* NULL to write through */

    Recent *own;          /* what this mount stored, and so may remove */
    Recent *looked_up;    /* paths, for guessing where an rsync temporary file will go */
    Recent *forgotten;    /* short names that a copy tool has cleared and is about to write */
    Recent *read_by;      /* which process read which short name */
    Recent *placeholders; /* paths that were created as mktemp does, and left empty */
    Recent *failed;       /* short names whose last delivery did not land */
    Recent *promised;     /* partition folders that a .now link has pointed to */

    /* Make finding a name and starting to write it one step. Chosen by the name's hash. */
    pthread_mutex_t name_locks[NAME_LOCKS];
};

/* The same folder can be seen in three ways. */
typedef enum { LENS_PLAIN, LENS_HERE, LENS_BY_HOUR } Lens;
