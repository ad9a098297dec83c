#include "fs/handle.h"

#include <fcntl.h>

#include "fs/opening.h"
#include "fs/ownership.h"
#include "fs/removing.h"

#define LARGE_FILE_BYTES (2 * MIB)

bool lens_check_writable(Lens lens, GError **error) {
    return lens != LENS_BY_HOUR || error_set(error, EROFS, ".by-hour is read-only");
}

static Handle *handle_new(Fs *fs, NodeId node, const Caller *caller) {
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){.fs = fs,
                       .node = node,
                       .inode = nodes_status(fs->nodes, node).info.st_ino,
                       .opener = caller->pid};
    return handle;
}

static Handle *writer_new(Fs *fs, NodeId node, File *file, const Caller *caller) {
    Handle *handle = handle_new(fs, node, caller);
    handle->writes = true;
    handle->file = file;
    return handle;
}

static Entry entry_for(File *file, Lens lens, char *path) {
    return (Entry){.kind = KIND_FILE, .lens = lens, .path = path, .file = file};
}

static void *look_again(GError **error) {
    error_set(error, ESTALE, "the name stands for another file by now");
    return NULL;
}

static Handle *open_writer(Fs *fs, NodeId node, const Entry *entry, int flags, const Caller *caller,
                           GError **error) {
    if (!lens_check_writable(entry->lens, error))
        return NULL;
    if (!nodes_begin_write(fs->nodes, node))
        return look_again(error);
    File *file = open_for_writing(fs, entry->lens, entry->path, flags & ~(O_CREAT | O_EXCL),
                                  caller->pid, error);
    if (!file)
        return NULL;
    Entry writing = entry_for(file, entry->lens, entry->path);
    nodes_set(fs->nodes, node, &writing);
    return writer_new(fs, node, file, caller);
}

static Reader *open_version(Lake *lake, Object *object, bool reads_all, GError **error) {
    g_autoptr(Reader) reader = reader_new(&lake->config.transfers, object);
    g_autoptr(GError) failure = NULL;
    if (reader_verify(reader, reads_all, &failure))
        return g_steal_pointer(&reader);
    g_autoptr(Object) present = NULL;
    if (error_code(failure) == ESTALE)
        lake_stat(lake, object->key, &present, NULL);
    error_copy(error, failure);
    return NULL;
}

/* These read a file once, whole, in large blocks, and never map it. For them the page cache is only
 * one more copy, and pushes out what others have cached. */
static bool only_copies(const Caller *caller, const Object *object) {
    static const char *const copiers[] = {"cat", "cp", "mv", "rsync", "install", "pv", NULL};
    return object->size >= LARGE_FILE_BYTES && caller_is_named(caller->pid, copiers);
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
    if (entry.file && !pending_contains(fs->pending, entry.file))
        return look_again(error);
    bool copies = !entry.file && only_copies(caller, entry.object);
    Reader *reader = entry.file ? NULL : open_version(fs->lake, entry.object, copies, error);
    if (!entry.file && !reader)
        return NULL;
    if (entry.kind != KIND_OBJECT)
        remove_note_reader(fs, entry.path, caller->pid);
    Handle *handle = handle_new(fs, node, caller);
    handle->reader = reader;
    handle->file = g_steal_pointer(&entry.file);
    handle->cached = reader && !copies && nodes_begin_cached_read(fs->nodes, node);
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

Handle *handle_create(Fs *fs, NodeId parent, const char *name, int flags, const Caller *caller,
                      NodeStatus *status, GError **error) {
    g_auto(Entry) folder = {0};
    nodes_get(fs->nodes, parent, &folder);
    g_autofree char *path = g_strconcat(folder.path, name, NULL);
    File *file = lens_check_writable(folder.lens, error)
                     ? open_for_writing(fs, folder.lens, path, flags | O_CREAT, caller->pid, error)
                     : NULL;
    if (!file)
        return NULL;
    Entry entry = entry_for(file, folder.lens, path);
    NodeId node = nodes_enter(fs->nodes, parent, name, &entry).id;
    nodes_pin(fs->nodes, node, NULL);
    nodes_begin_write(fs->nodes, node);
    *status = nodes_set_owner(fs->nodes, node, caller->uid);
    return writer_new(fs, node, file, caller);
}

void handle_release(Handle *handle) {
    if (handle->cached)
        nodes_end_cached_read(handle->fs->nodes, handle->node);
    if (handle->writes)
        file_leave(handle->file);
    g_clear_pointer(&handle->reader, reader_free);
    g_clear_pointer(&handle->file, file_unref);
    nodes_unpin(handle->fs->nodes, handle->node);
    g_free(handle);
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
