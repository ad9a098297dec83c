#include "fs/reading.h"

#include "core/sync.h"
#include "fs/in_place.h"
#include "fs/ops.h"
#include "fs/removing.h"

#define LARGE_FILE_BYTES (2 * MIB)
#define FOLLOW_SECONDS 1.0

/* These read a file once, whole, in large blocks, and never map it. For them the page cache is only
 * one more copy, and pushes out what others have cached. */
static const char *const copiers[] = {"cat", "cp", "mv", "rsync", "install", "pv", NULL};
/* These take a folder's files by inode number. */
static const char *const inode_sorters[] = {"cp", "mv", NULL};
static const char *const movers[] = {"mv", "rsync", NULL};

/* These run to their end, so a file that was fetched for one a moment early is as good as fresh. */
static const char *const batch_readers[] = {"cp",   "cat",    "grep",      "wc",    "head", "diff",
                                            "zcat", "md5sum", "sha256sum", "rsync", "tar",  NULL};
/* Unless they then remove it, and a version that came meanwhile with it. */
static const char *const source_removers[] = {"rsync", "tar", NULL};

static bool only_copies(pid_t pid, const Object *object) {
    return object->size >= LARGE_FILE_BYTES && caller_is_named(pid, copiers);
}

static bool open_version(Handle *handle, Object *object, bool reads_all, GError **error) {
    Lake *lake = handle->fs->lake;
    handle->reader = reader_new(&lake->config.transfers, object);
    g_autoptr(GError) failure = NULL;
    if (reader_verify(handle->reader, reads_all, &failure))
        return true;
    g_autoptr(Object) present = NULL;
    if (error_code(failure) == ESTALE)
        lake_stat(lake, object->key, &present, NULL);
    return error_copy(error, failure);
}

static void show_version(Fs *fs, NodeId node, const Object *opened) {
    g_autoptr(Object) shown = object_copy(opened);
    nodes_set(fs->nodes, node, &(Entry){.kind = KIND_OBJECT, .path = shown->key, .object = shown});
}

/* A file that has changed is taken as it is. Having the kernel look it up and open it again would
 * never end for a busy log, and would lose a file on a server where reading consumes it. */
static Object *open_in_place(Handle *handle, Object *listed, GError **error) {
    Fs *fs = handle->fs;
    g_autofree char *program = caller_name(handle->opener);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Object) opened = scout_open(
        fs->lake->scout, listed, (Opener){0, g_strv_contains(inode_sorters, program)}, &failure);
    if (!opened && lake_is_outdated_by(failure)) {
        lake_forget(fs->lake, listed->key);
        failure->code = ESTALE;
    }
    if (!opened) {
        error_copy(error, failure);
        return NULL;
    }
    if (!object_same(opened, listed)) {
        g_autoptr(Object) present = object_copy(opened);
        lake_note(fs->lake, present->key, present);
        if (!nodes_begin_write(fs->nodes, handle->node))
            return handle_look_again(error);
        show_version(fs, handle->node, opened);
        fuse_lowlevel_notify_inval_inode(fs->session->fuse, handle->node, -1, 0);
    }
    if (g_strv_contains(movers, program))
        in_place_note_reader(fs, opened, handle->opener);
    nodes_note_opened(fs->nodes, handle->node, opened);
    return g_steal_pointer(&opened);
}

static Object *open_object(const Handle *handle, const Entry *entry, GError **error) {
    const Fs *fs = handle->fs;
    g_autofree char *program = caller_name(handle->opener);
    if (entry->kind != KIND_OBJECT || entry->lens == LENS_BY_HOUR ||
        !g_strv_contains(batch_readers, program) ||
        (fs->options->allow_delete && g_strv_contains(source_removers, program)))
        return object_ref(entry->object);
    Opener opener = {handle->opener, g_strv_contains(inode_sorters, program)};
    return scout_open(fs->lake->scout, entry->object, opener, error);
}

bool reading_begin(Handle *handle, const Entry *entry, GError **error) {
    Fs *fs = handle->fs;
    g_autoptr(Object) object =
        fs->edits ? open_in_place(handle, entry->object, error) : open_object(handle, entry, error);
    bool copies = object && only_copies(handle->opener, object);
    if (!object || !open_version(handle, object, copies, error))
        return false;
    if (entry->kind != KIND_OBJECT)
        remove_note_reader(fs, entry->path, handle->opener);
    handle->cached = !copies && nodes_begin_cached_read(fs->nodes, handle->node);
    return true;
}

bool reading_take_over(Handle *handle, GError **error) {
    if (handle->reader || handle->writes || !handle->edit || !handle->edit->closed)
        return true;
    g_autoptr(Object) opened = edit_reopen(handle->edit, error);
    Reader *none = NULL,
           *reader = opened ? reader_new(&handle->fs->lake->config.transfers, opened) : NULL;
    if (reader && !atomic_compare_exchange_strong(&handle->reader, &none, reader))
        reader_free(reader);
    return opened != NULL;
}

/* The first read at the end asks nothing, as that is how every program finishes. */
static bool may_have_grown(Handle *handle, uint64_t offset, uint64_t size) {
    if ((uint64_t)nodes_status(handle->fs->nodes, handle->node).info.st_size > size)
        return true;
    double last = handle->reached_end;
    if (offset < size || clock_now() < last + FOLLOW_SECONDS)
        return false;
    handle->reached_end = clock_now();
    return last > 0;
}

bool reading_view(Handle *handle, uint64_t offset, size_t length, View *view, GError **error) {
    uint64_t size = reader_size(handle->reader);
    g_autoptr(GError) failure = NULL;
    /* Of a file that was replaced, all that is left to give is the old one's end. */
    if (handle->fs->edits && offset + length > size && may_have_grown(handle, offset, size) &&
        !reader_follow(handle->reader, &failure) && error_code(failure) != ESTALE)
        return error_copy(error, failure);
    if (reader_view(handle->reader, offset, length, view, error))
        return true;
    /* What it has given so far failed the checksum, or will now never be held against it. */
    nodes_swap_doubt(handle->fs->nodes, handle->node, true);
    return false;
}

void reading_refresh(Fs *fs, NodeId node) {
    Store *store = fs->lake->store;
    g_auto(Entry) entry = {0};
    nodes_get(fs->nodes, node, &entry);
    if (entry.edit && entry.edit->closed)
        edit_refresh(entry.edit, FOLLOW_SECONDS);
    g_autoptr(Object) opened = nodes_take_due(fs->nodes, node, FOLLOW_SECONDS);
    g_autoptr(Object) grown = opened ? store->in_place->follow(store, opened, NULL) : NULL;
    if (grown)
        nodes_grow(fs->nodes, node, grown);
}
