#include "fs/renaming.h"

#include "core/sync.h"
#include "fs/opening.h"
#include "fs/ownership.h"
#include "fs/recent.h"
#include "fs/removing.h"
#include "fs/rsync.h"
#include "fs/write_behind.h"

static void take_place_locked(File *file, const Place *place) {
    file_set_place_locked(file, place);
    pending_put(file->fs->pending, file, place->path);
}

static bool find_unstored_place(const File *file, const Entry *to, Place *place, GError **error) {
    g_autofree char *partition = resolve_partition(file->fs, to->lens, to->path, file->opened_at);
    return resolve_place(file->fs, to->path, partition, place, error);
}

static bool is_streaming(const File *file) {
    return file->delivery && draft_is_streaming(delivery_draft(file->delivery));
}

static bool finish_staged_locked(File *file, const Entry *to, GError **error) {
    if (rsync_keeps_partial(file->staged_by, file->given_mtime))
        return error_set(error, EPERM, "rsync was cut short, and part of a file is not stored");
    g_auto(Place) place = {0};
    if (!find_unstored_place(file, to, &place, error))
        return false;
    bool guessed_right = is_streaming(file) && g_str_equal(file->guess.path, place.path) &&
                         !file->guess.partition == !place.partition;
    bool lost = !guessed_right && !delivery_turn_back(file->delivery);
    take_place_locked(file, guessed_right ? &file->guess : &place);
    if (lost) {
        GError *cause = NULL;
        error_set(&cause, EIO, "it was being uploaded as '%s', by a wrong guess; run rsync again",
                  file->guess.path);
        return file_fail_locked(file, cause, error);
    }
    file->staged_by = 0;
    return file_commit_locked(file, error) &&
           (!file->wants_sync || file_settle_locked(file, error));
}

static bool rename_staged_locked(File *file, const Entry *to, GError **error) {
    if (!rsync_puts_aside(file->staged_by, file->place.path, to->path))
        return finish_staged_locked(file, to, error);
    file->guessed = true;
    g_autofree char *partition = g_strdup(file->place.partition);
    take_place_locked(file, &(Place){to->path, partition, NULL});
    return true;
}

static bool redirect_locked(File *file, const Entry *to, GError **error) {
    g_auto(Place) place = {0};
    if (!find_unstored_place(file, to, &place, error))
        return false;
    if (file->sealed) {
        if (!journal_entry_amend(file->entry, &place, file->entry->mtime, error))
            return false;
        write_behind_add(file->fs->write_behind, file, &place);
    }
    take_place_locked(file, &place);
    return true;
}

/* The partition that a stored object lies directly in, or NULL. */
static char *partition_of(const Lake *lake, const Object *object) {
    PartitionMatch match;
    const char *start = partitioning_find(lake->config.partitioning, object->key, &match);
    bool whole = start && match.levels == partitioning_depth(lake->config.partitioning);
    return whole ? g_strndup(start, match.length) : NULL;
}

static bool move_stored_locked(File *file, const Entry *to, GError **error) {
    Fs *fs = file->fs;
    g_autoptr(Object) source = object_ref(file->base);
    g_autofree char *would_land = resolve_partition(fs, to->lens, to->path, file->opened_at);
    g_autofree char *partition = would_land ? partition_of(fs->lake, source) : NULL;
    g_auto(Place) place = {0};
    if (!ownership_check(fs, file->place.path, source, error) ||
        !resolve_place(fs, to->path, partition, &place, error))
        return false;

    DeliveryStart start = {.base = source, .properties = source->properties};
    g_autoptr(Delivery) delivery = delivery_new(fs->lake, &start, error);
    bool stored;
    g_autoptr(Object) moved =
        delivery ? delivery_commit(delivery, &place, object_mtime(source), &stored, error) : NULL;
    if (!moved)
        return false;
    /* A short name and an exact path can be one object. */
    if (!g_str_equal(moved->key, source->key) &&
        !remove_object(fs, file->place.path, source, moved->key, error))
        return error_prefix(error, "it was copied to '%s', but remains: ", moved->key);
    take_place_locked(file, &place);
    file_adopt_locked(file, moved, stored);
    return true;
}

static bool rename_file(File *file, const Entry *to, GError **error) {
    LOCKED(&file->lock);
    if (file->failure || !file->place.path)
        return error_set(error, ENOENT, "it is gone");
    bool renamed;
    if (file->staged_by)
        renamed = rename_staged_locked(file, to, error);
    else if (!file_stored_object_locked(file) && !is_streaming(file))
        renamed = redirect_locked(file, to, error);
    else
        renamed = file_commit_locked(file, error) && file_settle_locked(file, error) &&
                  (file->base ? move_stored_locked(file, to, error)
                              : error_set(error, EBUSY, "it is being written"));
    file_retire_locked(file);
    return renamed;
}

bool rename_entry(Fs *fs, const Entry *from, Entry *to, GError **error) {
    if (from->kind == KIND_NOTHING)
        return error_set(error, ENOENT, "it is gone");
    if (from->helper || to->helper)
        return error_set(error, EPERM, "that name is reserved");
    if (from->kind == KIND_FOLDER)
        return error_set(error, EXDEV, "a folder has to be copied");
    LOCKED(name_lock(fs, to->path));
    if (to->file && !file_settle(to->file, error))
        return false;
    g_autoptr(File) file = from->file ? file_ref(from->file) : open_stored(fs, from, error);
    if (!file || !rename_file(file, to, error))
        return false;
    recent_remove(fs->forgotten, key_hash(to->path));
    entry_assign(to, &(Entry){.kind = KIND_FILE, .lens = to->lens, .path = to->path, .file = file});
    return true;
}
