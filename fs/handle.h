/* An open file: a reader of one stored version, or a way into a file that is being written. */
#pragma once

#include "fs/file.h"
#include "fs/nodes.h"

typedef struct {
    Fs *fs;
    NodeId node;
    uint64_t inode;
    pid_t opener;
    bool writes;
    bool cached; /* the kernel's page cache serves its reads */
    Reader *reader;
    File *file;
} Handle;

/* `flags` are open(2)'s. ESTALE makes the kernel look the name up again and retry. */
Handle *handle_open(Fs *fs, NodeId node, int flags, const Caller *caller, GError **error);
Handle *handle_create(Fs *fs, NodeId parent, const char *name, int flags, const Caller *caller,
                      NodeStatus *status, GError **error);
void handle_release(Handle *handle);

/* `handle` may be NULL, for truncate(2). */
bool node_resize(Fs *fs, NodeId node, Handle *handle, uint64_t size, const Caller *caller,
                 GError **error);
/* NO_TIME means now. */
bool node_set_mtime(Fs *fs, NodeId node, int64_t mtime, GError **error);

bool lens_check_writable(Lens lens, GError **error);
