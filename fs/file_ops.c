/* The requests about a file's contents. */
#include <fcntl.h>

#include "fs/copying.h"
#include "fs/in_place.h"
#include "fs/reading.h"
#include "fs/request.h"

static Handle *handle_of(const struct fuse_file_info *info) {
    return info ? GSIZE_TO_POINTER(info->fh) : NULL;
}

/* Writers bypass the page cache, so that they get each error at once and are told apart. */
static void describe(struct fuse_file_info *info, Handle *handle) {
    info->fh = GPOINTER_TO_SIZE(handle);
    info->direct_io = !handle->cached;
    /* A server's file can change within the second and the size that make its version. */
    info->keep_cache = handle->cached && !handle->fs->edits &&
                       !nodes_swap_doubt(handle->fs->nodes, handle->node, false);
    info->noflush = !handle->writes;
}

void op_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info) {
    g_autoptr(GError) error = NULL;
    Caller caller = request_caller(request, NULL);
    if ((info->flags & O_ACCMODE) == O_RDONLY)
        request_allow_interrupt(request);
    Handle *handle = handle_open(request_fs(request, node), node, info->flags, &caller, &error);
    request_end();
    if (!handle) {
        request_reply(request, error, TO_OPEN, node, NULL);
        return;
    }
    describe(info, handle);
    if (fuse_reply_open(request, info) != 0)
        handle_release(handle);
}

void op_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info) {
    Fs *fs = request_fs(request, parent);
    g_autoptr(GError) error = NULL;
    Caller caller = request_caller(request, NULL);
    NodeStatus status;
    Handle *handle = handle_create(fs, parent, name, info->flags, mode, &caller, &status, &error);
    if (!handle) {
        request_reply(request, error, TO_CREATE, parent, name);
        return;
    }
    describe(info, handle);
    struct fuse_entry_param entry = request_entry(status);
    /* Spares the fstat that follows a request. The first write ends it. */
    entry.attr_timeout = 1;
    if (fuse_reply_create(request, &entry, info) != 0) {
        if (handle->file)
            file_abandon(handle->file, "its creator has gone");
        handle_release(handle);
        nodes_forget(fs->nodes, status.id, 1);
    }
}

void op_read(fuse_req_t request, fuse_ino_t node, size_t length, off_t offset,
             struct fuse_file_info *info) {
    Handle *handle = handle_of(info);
    g_autoptr(GError) error = NULL;
    g_auto(View) view = {0};
    request_allow_interrupt(request);
    bool read = reading_take_over(handle, &error);
    g_autofree char *copy = handle->reader ? NULL : g_malloc(MAX(length, 1));
    read = read && (copy ? handle_read(handle, (uint64_t)offset, copy, &length, &error)
                         : reading_view(handle, (uint64_t)offset, length, &view, &error));
    request_end();
    if (!read)
        request_reply(request, error, TO_READ, node, NULL);
    else if (copy)
        fuse_reply_buf(request, copy, length);
    else
        fuse_reply_iov(request, (struct iovec *)(void *)view.pieces->data, (int)view.pieces->len);
}

void op_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t length, off_t offset,
              struct fuse_file_info *info) {
    g_autoptr(GError) error = NULL;
    Caller caller = request_caller(request, info);
    /* The kernel's idea of the end is that of an earlier landing, when a new hour starts anew. */
    uint64_t at = info->flags & O_APPEND ? AT_END : (uint64_t)offset;
    if (handle_write(handle_of(info), &caller, at, data, length, &error))
        fuse_reply_write(request, length);
    else
        request_reply(request, error, TO_WRITE, node, NULL);
}

void op_flush(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info) {
    g_autoptr(GError) error = NULL;
    Caller caller = request_caller(request, info);
    handle_flush(handle_of(info), &caller, &error);
    request_reply(request, error, TO_CLOSE, node, NULL);
}

void op_fsync(fuse_req_t request, fuse_ino_t node, int data_only, struct fuse_file_info *info) {
    g_autoptr(GError) error = NULL;
    handle_sync(handle_of(info), &error);
    request_reply(request, error, TO_SYNC, node, NULL);
}

void op_release(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info) {
    handle_release(handle_of(info));
    fuse_reply_err(request, 0);
}

void op_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t length,
                  struct fuse_file_info *info) {
    if (mode & ~FALLOC_FL_KEEP_SIZE) {
        fuse_reply_err(request, EOPNOTSUPP);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (mode == 0)
        handle_extend(handle_of(info), (uint64_t)offset + (uint64_t)length, &error);
    request_reply(request, error, TO_EXTEND, node, NULL);
}

void op_copy_file_range(fuse_req_t request, fuse_ino_t from, off_t from_offset,
                        struct fuse_file_info *from_info, fuse_ino_t to, off_t to_offset,
                        struct fuse_file_info *to_info, size_t length, int flags) {
    /* The kernel then reads and writes by itself. */
    if (!handle_of(from_info)->reader) {
        fuse_reply_err(request, EOPNOTSUPP);
        return;
    }
    g_autoptr(GError) error = NULL;
    request_allow_interrupt(request);
    bool copied = copy_between(handle_of(from_info), (uint64_t)from_offset, handle_of(to_info),
                               (uint64_t)to_offset, &length, &error);
    request_end();
    if (copied)
        fuse_reply_write(request, length);
    else
        request_reply(request, error, TO_COPY, to, NULL);
}

static int64_t time_wanted(int which, int given, int now, struct timespec time) {
    return which & now ? time_now() : which & given ? time_from_timespec(time) : NO_TIME;
}

static bool alter_in_place(Fs *fs, NodeId node, const struct stat *wanted, int which,
                           GError **error) {
    Alteration change = NO_ALTERATION;
    if (which & FUSE_SET_ATTR_MODE)
        change.mode = wanted->st_mode & ALLPERMS;
    if (which & FUSE_SET_ATTR_SIZE) {
        change.size = (uint64_t)wanted->st_size;
    } else {
        change.atime =
            time_wanted(which, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, wanted->st_atim);
        change.mtime =
            time_wanted(which, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, wanted->st_mtim);
    }
    int kept = FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME;
    return !(which & kept) || in_place_alter(fs, node, &change, error);
}

/* Owners are accepted and not kept, nor are the modes of objects. */
void op_setattr(fuse_req_t request, fuse_ino_t node, struct stat *wanted, int which,
                struct fuse_file_info *info) {
    Fs *fs = request_fs(request, node);
    g_autoptr(GError) error = NULL;
    Caller caller = request_caller(request, NULL);
    if (!request_pin(request, node))
        return;
    if (fs->edits)
        alter_in_place(fs, node, wanted, which, &error);
    else if (which & FUSE_SET_ATTR_SIZE)
        node_resize(fs, node, handle_of(info), (uint64_t)wanted->st_size, &caller, &error);
    else if (which & FUSE_SET_ATTR_MTIME_NOW)
        node_set_mtime(fs, node, NO_TIME, &error);
    else if (which & FUSE_SET_ATTR_MTIME)
        node_set_mtime(fs, node, time_from_timespec(wanted->st_mtim), &error);
    NodeStatus status = nodes_status(fs->nodes, node);
    nodes_unpin(fs->nodes, node);
    if (error)
        request_reply(request, error, TO_CHANGE, node, NULL);
    else
        fuse_reply_attr(request, &status.info, status.valid);
}
