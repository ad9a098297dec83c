#include "fs/opening.h"

#include <fcntl.h>

#include "core/sync.h"
#include "fs/recent.h"
#include "fs/rsync.h"

/* Opening with O_TRUNC makes a delivery of its own, so two writers' bytes are never mixed. */
static bool may_join(File *file, int flags) {
    return !(flags & O_TRUNC) || file->untouched_scratch;
}

static bool is_in_partition(const Object *landing, const Place *place) {
    g_autofree char *key = place_key(place);
    g_autofree char *folder = key_parent(key), *its_folder = key_parent(landing->key);
    return g_str_equal(folder, its_folder);
}

/* Chooses the bytes of an earlier landing that a file opened without O_TRUNC starts with. */
static bool build_on_landing(Lake *lake, int flags, FileStart *start, GError **error) {
    Place *place = &start->place;
    g_autofree char *folder = key_parent(place->path);
    const char *within = flags & O_APPEND ? place->partition : NULL;
    g_autoptr(Object) landing = NULL;
    if (!lake_find_landing(lake, folder, key_name(place->path), within, &landing, error))
        return false;
    g_autofree char *key = landing ? g_strdup(landing->key) : NULL;
    if (key && !lake_stat(lake, key, &start->base, error))
        return false;
    if (flags & O_APPEND)
        object_assign(&place->replaces, start->base);
    /* So that `touch _SUCCESS` marks each hour. */
    else if (start->base && start->base->size == 0 && !is_in_partition(start->base, place))
        start->changed = true;
    return true;
}

/* The empty file that mktemp left is not a landing to keep, but one that waits to be filled. */
static bool find_placeholder(Fs *fs, Place *place, GError **error) {
    if (!recent_has(fs->placeholders, key_hash(place->path)))
        return true;
    g_autofree char *folder = key_parent(place->path);
    g_autoptr(Object) landing = NULL;
    if (!lake_find_landing(fs->lake, folder, key_name(place->path), NULL, &landing, error))
        return false;
    object_assign(&place->replaces, landing && landing->size == 0 ? landing : NULL);
    return true;
}

static bool plan(Fs *fs, Lens lens, const char *path, int flags, pid_t pid, FileStart *start,
                 GError **error) {
    g_autofree char *partition = resolve_partition(fs, lens, path, time_now());
    bool reads = (flags & O_ACCMODE) == O_RDWR;
    start->changed = flags & (O_CREAT | O_TRUNC);
    if (rsync_creates_temporary(pid, key_name(path), flags)) {
        start->staged_by = pid;
        place_assign(&start->place, &(Place){(char *)path, partition, NULL});
        return true;
    }
    start->appends = flags & O_APPEND;
    start->keep_sent = reads;
    start->scratch = reads && (flags & O_EXCL);
    if (!resolve_place(fs, path, partition, &start->place, error))
        return false;
    if ((flags & O_EXCL) && start->place.replaces)
        return resolve_just_taken(error);
    if (start->place.partition && !find_placeholder(fs, &start->place, error))
        return false;
    if (flags & (O_TRUNC | O_EXCL))
        return true;
    if (start->place.partition && !start->place.replaces &&
        !recent_has(fs->forgotten, key_hash(path)))
        return build_on_landing(fs->lake, flags, start, error);
    object_assign(&start->base, start->place.replaces);
    return true;
}

File *open_for_writing(Fs *fs, Lens lens, const char *path, int flags, pid_t pid, GError **error) {
    LOCKED(name_lock(fs, path));
    g_autoptr(File) earlier = pending_find(fs->pending, lens, path);
    if (earlier) {
        if (may_join(earlier, flags) && file_join(earlier))
            return g_steal_pointer(&earlier);
        /* Deliveries of one name are stored in the order that they were made. */
        if (!file_settle(earlier, error))
            return NULL;
    }
    FileStart start = {0};
    File *file =
        plan(fs, lens, path, flags, pid, &start, error) ? file_new(fs, &start, error) : NULL;
    place_clear(&start.place);
    object_assign(&start.base, NULL);
    if (file) {
        file_publish(file);
        recent_remove(fs->forgotten, key_hash(path));
    }
    return file;
}

File *open_stored(Fs *fs, const Entry *entry, GError **error) {
    g_autoptr(Object) object = NULL;
    if (!lake_stat(fs->lake, entry->object->key, &object, error))
        return NULL;
    if (!object) {
        error_set(error, ENOENT, "it is gone");
        return NULL;
    }
    return file_new(fs, &(FileStart){.place = {.path = entry->path}, .base = object}, error);
}
