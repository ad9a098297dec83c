#include "fs/removing.h"

#include "core/sync.h"
#include "fs/file.h"
#include "fs/folders.h"
#include "fs/ownership.h"
#include "fs/recent.h"
#include "fs/rsync.h"
#include "fs/unstored.h"

/* Programs that remove a destination just before they create it. */
static const char *const copy_tools[] = {"mv",     "cp",    "install", "tar",  "gtar",
                                         "bsdtar", "cpio",  "unzip",   "gzip", "gunzip",
                                         "pigz",   "bzip2", "xz",      "zstd", NULL};

static uint64_t reading(const char *path, pid_t pid) {
    return key_hash(path) + (uint64_t)pid;
}

void remove_note_reader(Fs *fs, const char *path, pid_t pid) {
    recent_add(fs->read_by, reading(path, pid));
}

/* The same programs also remove their sources, but only after reading them. The exception is tar,
 * which does not open an empty file. */
static bool is_clearing_the_way(Fs *fs, const char *path, pid_t pid) {
    return rsync_clears_the_way(pid) ||
           (caller_is_named(pid, copy_tools) && !recent_has(fs->read_by, reading(path, pid)) &&
            !caller_has_option(pid, "--remove-files", 0));
}

bool remove_object(Fs *fs, const char *path, const Object *object, const char *successor,
                   GError **error) {
    /* Where anything may be removed, rm means whichever version is there: that saves a request. */
    const char *version = fs->options->allow_delete && !successor ? NULL : object->version;
    if (!ownership_check(fs, path, object, error) ||
        !lake_remove(fs->lake, object->key, version, error))
        return false;
    g_autofree char *folder = key_parent(path), *stored_in = key_parent(object->key);
    if (successor && g_str_has_prefix(successor, stored_in))
        return true;
    if (!g_str_equal(folder, stored_in))
        lake_prune_partition(fs->lake, object->key);
    folders_keep(fs->folders, folder);
    return true;
}

/* Those who have it open can go on using it, but it will never be stored. */
static bool remove_file(File *file, GError **error) {
    Fs *fs = file->fs;
    LOCKED(&file->lock);
    const Object *stored = file_stored_object_locked(file);
    if (!file->place.path)
        return true;
    if (stored && !remove_object(fs, file->place.path, stored, NULL, error))
        return false;
    if (file->delivery) {
        delivery_turn_back(file->delivery);
    } else if (file->entry) {
        file_remove_entry_locked(file);
        error_set(&file->failure, ESTALE, "it was removed");
    }
    unstored_remove(fs->unstored, file->place.path);
    pending_remove(fs->pending, file);
    place_clear(&file->place);
    file->staged_by = 0;
    file_retire_locked(file);
    return true;
}

bool remove_name(Fs *fs, const Entry *entry, pid_t pid, GError **error) {
    if (entry->kind == KIND_NOTHING)
        return error_set(error, ENOENT, "it is gone");
    if (entry->helper || entry->kind == KIND_FOLDER)
        return error_set(error, EPERM, "it is not a file");
    bool short_name = entry->file ? entry->file->lands : entry->kind == KIND_LANDING;
    if (short_name && is_clearing_the_way(fs, entry->path, pid)) {
        if (entry->file && !file_settle(entry->file, error))
            return false;
        if (entry->file)
            pending_remove(fs->pending, entry->file);
        recent_add(fs->forgotten, key_hash(entry->path));
        return true;
    }
    /* A script that cleans up after its failed write does not mean the landing before that. */
    if (entry->kind == KIND_LANDING && recent_has(fs->failed, key_hash(entry->path))) {
        recent_remove(fs->failed, key_hash(entry->path));
        return error_set(error, EPERM,
                         "the last write of that name was not stored, so this is an earlier "
                         "landing; remove it again if you mean that one");
    }
    return entry->file ? remove_file(entry->file, error)
                       : remove_object(fs, entry->path, entry->object, NULL, error);
}
