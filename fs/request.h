/* What all handlers of FUSE requests do alike. */
#pragma once

#include "fs/caller.h"
#include "fs/nodes.h"
#include "fs/ops.h"

static inline Fs *request_fs(fuse_req_t request, NodeId node) {
    const Session *session = fuse_req_userdata(request);
    return session->all->pdata[node >> NODE_NUMBER_SHIFT];
}

/* `file` may be NULL. */
Caller request_caller(fuse_req_t request, const struct fuse_file_info *file);

/* Lets Ctrl-C end this request's waits. Only for requests that change nothing. */
void request_allow_interrupt(fuse_req_t request);
/* To be called before any reply to such a request. The functions below do so themselves. */
void request_end(void);

/* Pins a node, or replies that it has to be looked up again. It must be unpinned before the reply,
 * after which the kernel may forget it. */
bool request_pin(fuse_req_t request, NodeId node);

typedef enum {
    TO_CHANGE,
    TO_CLOSE,
    TO_COPY,
    TO_CREATE,
    TO_EXTEND,
    TO_FOLLOW,
    TO_LIST,
    TO_LOOK_UP,
    TO_MAKE_FOLDER,
    TO_OPEN,
    TO_READ,
    TO_REMOVE,
    TO_REMOVE_FOLDER,
    TO_RENAME,
    TO_SYNC,
    TO_WRITE,
} Verb;

/* Replies with success if `error` is NULL. Else logs it as a failure to `verb` the node, or the
 * `name` in it if that is given, and replies with its code. */
void request_reply(fuse_req_t request, const GError *error, Verb verb, NodeId node,
                   const char *name);
struct fuse_entry_param request_entry(NodeStatus status);
void request_reply_entry(fuse_req_t request, NodeStatus status);

/* The handlers, by the file that they are in. */
void op_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info);
void op_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info);
void op_read(fuse_req_t request, fuse_ino_t node, size_t length, off_t offset,
             struct fuse_file_info *info);
void op_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t length, off_t offset,
              struct fuse_file_info *info);
void op_flush(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info);
void op_fsync(fuse_req_t request, fuse_ino_t node, int data_only, struct fuse_file_info *info);
void op_release(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info);
void op_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t length,
                  struct fuse_file_info *info);
void op_copy_file_range(fuse_req_t request, fuse_ino_t from, off_t from_offset,
                        struct fuse_file_info *from_info, fuse_ino_t to, off_t to_offset,
                        struct fuse_file_info *to_info, size_t length, int flags);
void op_setattr(fuse_req_t request, fuse_ino_t node, struct stat *wanted, int which,
                struct fuse_file_info *info);

void op_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info);
void op_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                struct fuse_file_info *info);
void op_readdirplus(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *info);
void op_releasedir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info);
void op_fsyncdir(fuse_req_t request, fuse_ino_t node, int data_only, struct fuse_file_info *info);
void op_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode);
void op_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name);

void op_getxattr(fuse_req_t request, fuse_ino_t node, const char *name, size_t room);
void op_listxattr(fuse_req_t request, fuse_ino_t node, size_t room);
