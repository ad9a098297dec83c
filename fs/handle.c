#include "fs/handle.h"

#include <fcntl.h>

#include "fs/closing.h"
#include "fs/opening.h"
#include "fs/ownership.h"
#include "fs/reading.h"
#include "fs/removing.h"

bool lens_check_writable(Lens lens, GError **error) {
    if (lens == LENS_BRIDGE)
        return error_set(error, EROFS, "the top of a bridge has only its sources");
    return lens != LENS_BY_HOUR || error_set(error, EROFS, ".by-hour is read-only");
}

/* Takes over the file or edit of `entry`. */
static Handle *handle_new(Fs *fs, NodeId node, Entry *entry, bool writes, const Caller *caller) {
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){.fs = fs,
                       .node = node,
                       .inode = nodes_status(fs->nodes, node).info.st_ino,
                       .opener = caller->pid,
                       .writes = writes,
                       .file = g_steal_pointer(&entry->file),
                       .edit = g_steal_pointer(&entry->edit)};
    return handle;
}

static void handle_free(Handle *handle) {
    if (handle->reader)
        reader_free(handle->reader);
    g_clear_pointer(&handle->file, file_unref);
    g_clear_pointer(&handle->edit, edit_unref);
    g_free(handle);
}

void *handle_look_again(GError **error) {
    error_set(error, ESTALE, "the name stands for another file by now");
    return NULL;
}

/* `writing` has the lens and the path, and gets the rest. */
static bool start_writing(Fs *fs, Entry *writing, int flags, uint32_t mode, pid_t pid,
                          GError **error) {
    if (!lens_check_writable(writing->lens, error))
        return false;
    writing->kind = fs->edits ? KIND_EDIT : KIND_FILE;
    if (fs->edits)
        writing->edit = edit_open(fs, writing->path, flags, mode, error);
    else
        writing->file = open_for_writing(fs, writing->lens, writing->path, flags, pid, error);
    return writing->edit || writing->file;
}

static Handle *open_writer(Fs *fs, NodeId node, const Entry *entry, int flags, const Caller *caller,
                           GError **error) {
    if (!lens_check_writable(entry->lens, error))
        return NULL;
    if (!nodes_begin_write(fs->nodes, node))
        return handle_look_again(error);
    g_auto(Entry) writing = {.lens = entry->lens, .path = g_strdup(entry->path)};
    g_autoptr(GError) failure = NULL;
    if (start_writing(fs, &writing, flags & ~(O_CREAT | O_EXCL), 0, caller->pid, &failure)) {
        nodes_set(fs->nodes, node, &writing);
        return handle_new(fs, node, &writing, true, caller);
    }
    if (fs->edits && error_code(failure) == ENOENT)
        return handle_look_again(error);
    error_copy(error, failure);
    return NULL;
}

static Handle *open_pinned(Fs *fs, NodeId node, int flags, const Caller *caller, GError **error) {
    g_auto(Entry) entry = {0};
    nodes_get(fs->nodes, node, &entry);
    if ((flags & O_ACCMODE) != O_RDONLY)
        return open_writer(fs, node, &entry, flags, caller, error);
    if (flags & O_TRUNC) {
        error_set(error, EINVAL, "O_TRUNC needs write access");
        return NULL;
    }
    if ((entry.file && !pending_contains(fs->pending, entry.file)) ||
        (entry.edit && !edit_join_reader(entry.edit)))
        return handle_look_again(error);
    if (entry.file)
        remove_note_reader(fs, entry.path, caller->pid);
    Handle *handle = handle_new(fs, node, &entry, false, caller);
    if (entry.object && !reading_begin(handle, &entry, error))
        g_clear_pointer(&handle, handle_free);
    return handle;
}

Handle *handle_open(Fs *fs, NodeId node, int flags, const Caller *caller, GError **error) {
    if (!nodes_pin(fs->nodes, node, error))
        return NULL;
    Handle *handle = open_pinned(fs, node, flags, caller, error);
    if (!handle)
        nodes_unpin(fs->nodes, node);
    return handle;
}

Handle *handle_create(Fs *fs, NodeId parent, const char *name, int flags, uint32_t mode,
                      const Caller *caller, NodeStatus *status, GError **error) {
    g_auto(Entry) folder = {0};
    nodes_get(fs->nodes, parent, &folder);
    g_auto(Entry) entry = {.lens = folder.lens, .path = g_strconcat(folder.path, name, NULL)};
    if (!start_writing(fs, &entry, flags | O_CREAT, mode, caller->pid, error))
        return NULL;
    NodeId node = nodes_enter(fs->nodes, parent, name, &entry).id;
    nodes_pin(fs->nodes, node, NULL);
    nodes_begin_write(fs->nodes, node);
    *status = nodes_set_owner(fs->nodes, node, caller->uid);
    return handle_new(fs, node, &entry, true, caller);
}

void handle_release(Handle *handle) {
    Nodes *nodes = handle->fs->nodes;
    NodeId node = handle->node;
    if (handle->cached)
        nodes_end_cached_read(nodes, node);
    if (handle->edit)
        edit_leave(handle->edit, handle->writes);
    else if (handle->writes)
        file_leave(handle->file);
    handle_free(handle);
    nodes_unpin(nodes, node);
}

bool handle_read(Handle *handle, uint64_t offset, void *out, size_t *length, GError **error) {
    return handle->edit ? edit_read(handle->edit, offset, out, length, error)
                        : file_read(handle->file, offset, out, length, error);
}

bool handle_write(Handle *handle, const Caller *caller, uint64_t offset, const void *data,
                  size_t length, GError **error) {
    return handle->edit ? edit_write(handle->edit, caller, offset, data, length, error)
                        : file_write(handle->file, caller, offset, data, length, error);
}

bool handle_extend(Handle *handle, uint64_t size, GError **error) {
    if (size <= (handle->edit ? handle->edit->size : handle->file->size))
        return true;
    Alteration change = NO_ALTERATION;
    change.size = size;
    return handle->edit ? edit_alter(handle->edit, &change, &(bool){0}, error)
                        : file_resize(handle->file, size, error);
}

bool handle_flush(Handle *handle, const Caller *caller, GError **error) {
    if (!handle->writes)
        return true;
    return handle->edit ? edit_flush(handle->edit, caller, handle->opener, handle->inode, error)
                        : file_flush(handle->file, caller, handle->opener, handle->inode, error);
}

bool handle_sync(Handle *handle, GError **error) {
    return handle->edit ? edit_sync(handle->edit, error)
                        : !handle->file || file_sync(handle->file, error);
}

void handle_fail(Handle *handle, const GError *cause) {
    if (handle->edit)
        edit_fail(handle->edit, cause);
    else
        file_fail(handle->file, cause);
}

bool node_resize(Fs *fs, NodeId node, Handle *handle, uint64_t size, const Caller *caller,
                 GError **error) {
    if (handle && handle->writes)
        return file_resize(handle->file, size, error);
    Handle *own = handle_open(fs, node, O_WRONLY, caller, error);
    if (!own)
        return false;
    bool resized = file_resize(own->file, size, error) && file_commit(own->file, error);
    handle_release(own);
    return resized;
}

bool node_set_mtime(Fs *fs, NodeId node, int64_t mtime, GError **error) {
    g_auto(Entry) entry = {0};
    nodes_get(fs->nodes, node, &entry);
    if (!lens_check_writable(entry.lens, error))
        return false;
    if (entry.file)
        return file_set_mtime(entry.file, mtime, error);
    if (!entry.object)
        return true;
    if (!lake_describe(fs->lake, &entry.object, error))
        return false;
    if (!entry.object)
        return error_set(error, ESTALE, "it is gone");
    if (!ownership_set_mtime(fs, entry.path, &entry.object, mtime != NO_TIME ? mtime : time_now(),
                             error))
        return false;
    nodes_set(fs->nodes, node, &entry);
    return true;
}
