#include "fs/resolve.h"

#include "fs/edit.h"
#include "fs/file.h"
#include "fs/folders.h"
#include "fs/in_place.h"
#include "fs/recent.h"
#include "fs/sources.h"
#include "fs/write_behind.h"

void entry_assign(Entry *entry, const Entry *other) {
    Entry copy = *other;
    copy.path = g_strdup(other->path);
    copy.hour_path = g_strdup(other->hour_path);
    copy.object = other->object ? object_ref(other->object) : NULL;
    copy.file = other->file ? file_ref(other->file) : NULL;
    copy.edit = other->edit ? edit_ref(other->edit) : NULL;
    entry_clear(entry);
    *entry = copy;
}

void entry_move(Entry *entry, const char *from, const char *to) {
    g_autofree char *before = entry->path;
    entry->path = g_strconcat(to, before + strlen(from), NULL);
    g_autoptr(Object) moved = entry->object ? object_copy(entry->object) : NULL;
    if (moved) {
        g_free(moved->key);
        moved->key = g_strdup(entry->path);
    }
    object_assign(&entry->object, moved);
}

void entry_clear(Entry *entry) {
    g_free(entry->path);
    g_free(entry->hour_path);
    g_clear_pointer(&entry->object, object_unref);
    g_clear_pointer(&entry->file, file_unref);
    g_clear_pointer(&entry->edit, edit_unref);
    *entry = (Entry){0};
}

static bool found_folder(Entry *entry, Lens lens, const char *key) {
    entry_assign(entry, &(Entry){.kind = KIND_FOLDER, .lens = lens, .path = (char *)key});
    return true;
}

static bool lands_in(Fs *fs, Lens lens, const char *folder) {
    return lens == LENS_PLAIN && lake_lands_in(fs->lake, folder);
}

static bool find_helper(const char *folder, const char *name, Entry *entry) {
    if (g_str_equal(name, ".now")) {
        entry->kind = KIND_NOW;
    } else if (g_str_equal(name, ".here")) {
        found_folder(entry, LENS_HERE, folder);
    } else if (g_str_equal(name, ".by-hour")) {
        found_folder(entry, LENS_BY_HOUR, folder);
        entry->hour_path = g_strdup("");
    } else {
        return false;
    }
    entry->helper = true;
    return true;
}

bool resolve_await_landings(Fs *fs, const char *path, GError **error) {
    g_autofree char *dataset = fs->write_behind ? lake_dataset_of(fs->lake, path) : NULL;
    return !dataset || write_behind_await_landings(fs->write_behind, dataset, error);
}

static bool find_stored(Fs *fs, const char *folder, const char *as_folder, Entry *entry,
                        GError **error) {
    Lake *lake = fs->lake;
    PartitionMatch match;
    if (partitioning_find(lake->config.partitioning, as_folder, &match) &&
        !resolve_await_landings(fs, as_folder, error))
        return false;
    if (!catalog_find(lake->catalog, folder, key_name(entry->path), &entry->object, error))
        return false;
    if (entry->object && key_is_folder(entry->object->key))
        return found_folder(entry, entry->lens, as_folder);
    if (entry->object && fs->options->stored_mtime && !lake_describe(lake, &entry->object, error))
        return false;
    entry->kind = entry->object ? KIND_OBJECT : KIND_NOTHING;
    return true;
}

static bool resolve_path(Fs *fs, Lens lens, const char *path, Entry *entry, GError **error) {
    *entry = (Entry){.lens = lens, .path = g_strdup(path)};
    g_autoptr(File) file = pending_find(fs->pending, lens, path);
    if (file) {
        entry->kind = KIND_FILE;
        entry->file = g_steal_pointer(&file);
        return true;
    }
    g_autofree char *folder = key_parent(path), *as_folder = g_strconcat(path, "/", NULL);
    const char *name = key_name(path);
    if (pending_any_below(fs->pending, as_folder) || folders_has(fs->folders, as_folder))
        return found_folder(entry, lens, as_folder);
    if (!find_stored(fs, folder, as_folder, entry, error))
        return false;
    if (entry->kind != KIND_NOTHING)
        return true;
    if (recent_has(fs->promised, key_hash(as_folder)))
        return found_folder(entry, lens, as_folder);
    if (lens == LENS_PLAIN && find_helper(folder, name, entry))
        return true;
    if (!lands_in(fs, lens, folder) || recent_has(fs->forgotten, key_hash(path)))
        return true;
    if (!lake_find_landing(fs->lake, folder, name, NULL, &entry->object, error))
        return false;
    entry->kind = entry->object ? KIND_LANDING : KIND_NOTHING;
    return true;
}

static bool resolve_by_hour(Fs *fs, const Entry *folder, const char *name, Entry *entry,
                            GError **error) {
    g_autofree char *path = g_strconcat(folder->hour_path, name, NULL);
    g_autoptr(Object) found = NULL;
    if (!by_hour_find(fs->lake->by_hour, folder->path, path, &found, error))
        return false;
    *entry = (Entry){.lens = LENS_BY_HOUR, .path = g_strdup(found ? found->key : "")};
    if (found && key_is_folder(found->key)) {
        entry->kind = KIND_FOLDER;
        entry->hour_path = g_strconcat(path, "/", NULL);
    } else if (found) {
        entry->kind = KIND_OBJECT;
        entry->object = g_steal_pointer(&found);
    }
    return true;
}

bool resolve(Fs *fs, const Entry *folder, const char *name, Entry *entry, GError **error) {
    if (strlen(name) > NAME_MAX)
        return error_set(error, ENAMETOOLONG, "a name may have at most %d bytes", NAME_MAX);
    if (folder->lens == LENS_BY_HOUR)
        return resolve_by_hour(fs, folder, name, entry, error);
    if (folder->lens == LENS_BRIDGE) {
        Fs *source = session_find(fs->session, name);
        *entry = (Entry){source ? KIND_FOLDER : KIND_NOTHING, LENS_BRIDGE, g_strdup(name),
                         .source = source};
        return true;
    }
    g_autofree char *path = g_strconcat(folder->path, name, NULL);
    return fs->edits ? in_place_resolve(fs, path, entry, error)
                     : resolve_path(fs, folder->lens, path, entry, error);
}

bool resolve_just_taken(GError **error) {
    return error_set(error, EEXIST, "another writer has just taken that name");
}

char *resolve_partition(Fs *fs, Lens lens, const char *path, int64_t time) {
    g_autofree char *folder = key_parent(path);
    return lands_in(fs, lens, folder) ? partitioning_format(fs->lake->config.partitioning, time)
                                      : NULL;
}

bool resolve_place(Fs *fs, const char *path, const char *partition, Place *place, GError **error) {
    Lake *lake = fs->lake;
    g_autofree char *folder = key_parent(path);
    g_autoptr(Object) there = NULL;
    if (!catalog_find(lake->catalog, folder, key_name(path), &there, error))
        return false;
    if (there && key_is_folder(there->key))
        return error_set(error, EISDIR, "'%s' is a folder", path);
    /* Asked afresh, so that only a writer that comes after this moment counts as a conflict. */
    if (there && !lake_stat(lake, path, &there, error))
        return false;
    Place found = {(char *)path, there ? NULL : (char *)partition, there};
    g_autofree char *key = place_key(&found);
    if (!lake->store->ops->check_key(lake->store, key, error))
        return false;
    place_assign(place, &found);
    return true;
}

char *resolve_now(Fs *fs, const char *path) {
    g_autofree char *dataset = lake_dataset_of(fs->lake, path);
    if (!lake_lands_in(fs->lake, dataset))
        return g_strdup(".");
    g_autofree char *partition = partitioning_format(fs->lake->config.partitioning, time_now());
    for (const char *slash = partition; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *folder =
            g_strdup_printf("%s%.*s", dataset, (int)(slash + 1 - partition), partition);
        recent_add(fs->promised, key_hash(folder));
    }
    GString *target = g_string_new(NULL);
    for (const char *c = path + strlen(dataset); *c; c++)
        if (*c == '/')
            g_string_append(target, "../");
    g_string_append_len(target, partition, (gssize)strlen(partition) - 1);
    return g_string_free(target, false);
}
