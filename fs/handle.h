/* An open file: a reader of one stored version, or a way into a file that is being written. */
#pragma once

#include "fs/edit.h"
#include "fs/file.h"
#include "fs/nodes.h"

typedef struct {
    Fs *fs;
    NodeId node;
    uint64_t inode;
    pid_t opener;
    bool writes;
    bool cached;                /* the kernel's page cache serves its reads */
    _Atomic double reached_end; /* when a read last found nothing more */

    /* It starts with one of these. One that reads an edit gets a reader once that is closed. */
    Reader *_Atomic reader;
    File *file;
    Edit *edit;
} Handle;

/* `flags` are open(2)'s. ESTALE makes the kernel look the name up again and retry. */
Handle *handle_open(Fs *fs, NodeId node, int flags, const Caller *caller, GError **error);
Handle *handle_create(Fs *fs, NodeId parent, const char *name, int flags, uint32_t mode,
                      const Caller *caller, NodeStatus *status, GError **error);
void handle_release(Handle *handle);
/* Gives NULL and that ESTALE. */
void *handle_look_again(GError **error);

/* For a handle with no reader. Shortens `length` at the end of the file. */
bool handle_read(Handle *handle, uint64_t offset, void *out, size_t *length, GError **error);
bool handle_write(Handle *handle, const Caller *caller, uint64_t offset, const void *data,
                  size_t length, GError **error);
/* Makes the file at least this long. */
bool handle_extend(Handle *handle, uint64_t size, GError **error);
bool handle_flush(Handle *handle, const Caller *caller, GError **error);
bool handle_sync(Handle *handle, GError **error);
/* Drops what was written and is not stored yet, and fails every later call. */
void handle_fail(Handle *handle, const GError *cause);

/* For a store of objects. `handle` may be NULL, for truncate(2). */
bool node_resize(Fs *fs, NodeId node, Handle *handle, uint64_t size, const Caller *caller,
                 GError **error);
/* NO_TIME means now. */
bool node_set_mtime(Fs *fs, NodeId node, int64_t mtime, GError **error);

bool lens_check_writable(Lens lens, GError **error);
