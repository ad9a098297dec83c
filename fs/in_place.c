#include "fs/in_place.h"

#include "core/sync.h"
#include "fs/edits.h"
#include "fs/opening.h"
#include "fs/recent.h"
#include "fs/unstored.h"

static void show_object(Entry *entry, Object *object) {
    Kind kind = S_ISDIR(object->mode)   ? KIND_FOLDER
                : S_ISLNK(object->mode) ? KIND_LINK
                                        : KIND_OBJECT;
    entry_assign(entry, &(Entry){.kind = kind, .path = object->key, .object = object});
}

bool in_place_resolve(Fs *fs, const char *path, Entry *entry, GError **error) {
    *entry = (Entry){.path = g_strdup(path)};
    g_autoptr(Edit) edit = edits_find(fs->edits, path);
    if (edit && !edit->closed) {
        entry->kind = KIND_EDIT;
        entry->edit = g_steal_pointer(&edit);
        return true;
    }
    g_autofree char *folder = key_parent(path);
    g_autoptr(Object) found = NULL;
    /* A look takes one round trip. The listing takes more, and serves the names that follow. */
    if (scout_list_soon(fs->lake->scout, folder)
            ? !store_look(fs->lake->store, path, &found, error)
            : !catalog_find(fs->lake->catalog, folder, key_name(path), &found, error))
        return false;
    if (found)
        show_object(entry, found);
    return true;
}

/* Takes over `object`. Without one, `failure` is why. */
static bool adopt(Fs *fs, const char *key, Object *given, const GError *failure, Entry *entry,
                  GError **error) {
    g_autoptr(Object) object = given;
    if (!object && lake_is_outdated_by(failure))
        lake_forget(fs->lake, key);
    if (!object)
        return error_copy(error, failure);
    lake_note(fs->lake, object->key, object);
    show_object(entry, object);
    return true;
}

bool in_place_make_folder(Fs *fs, const char *folder, uint32_t mode, Entry *made, GError **error) {
    Store *store = fs->lake->store;
    g_autoptr(GError) failure = NULL;
    Object *object = store->ops->check_key(store, folder, &failure)
                         ? store->ops->make_folder(store, folder, mode, &failure)
                         : NULL;
    if (object)
        lake_note_new_folder(fs->lake, folder);
    return adopt(fs, folder, object, failure, made, error);
}

static uint64_t link_of(const char *path, const char *target) {
    return key_hash(path) + 3 * key_hash(target);
}

bool in_place_make_link(Fs *fs, const char *path, const char *target, Entry *made, GError **error) {
    Store *store = fs->lake->store;
    g_autoptr(GError) failure = NULL;
    Object *object = store->in_place->make_link(store, path, target, &failure);
    if (object)
        recent_add(fs->own_links, link_of(path, target));
    return adopt(fs, path, object, failure, made, error);
}

/* After a name, .. may start from wherever a link of that name leads, so it must come first. */
static bool stays_inside(const char *path, const char *target) {
    g_auto(GStrv) steps = g_strsplit(target, "/", -1);
    const char *slash = path;
    bool descended = false;
    for (char **step = steps; *step; step++) {
        bool climbs = g_str_equal(*step, "..");
        if (climbs && (descended || !(slash = strchr(slash, '/'))))
            return false;
        slash += climbs;
        descended |= !climbs && **step && !g_str_equal(*step, ".");
    }
    return *target != '/';
}

char *in_place_read_link(Fs *fs, const char *path, GError **error) {
    Store *store = fs->lake->store;
    g_autofree char *target = store->in_place->read_link(store, path, error);
    if (!target || fs->options->unsafe_links || stays_inside(path, target) ||
        recent_has(fs->own_links, link_of(path, target)))
        return g_steal_pointer(&target);
    error_set(error, EPERM,
              "it points to '%s', which would be a file of this host; --unsafe-links allows that",
              target);
    return NULL;
}

static uint64_t reading(const char *path, const char *version, pid_t pid) {
    return key_hash(path) + 3 * key_hash(version) + (uint64_t)pid;
}

void in_place_note_reader(Fs *fs, const Object *opened, pid_t pid) {
    recent_add(fs->read_by, reading(opened->key, "", pid));
    recent_add(fs->read_by, reading(opened->key, opened->version, pid));
}

/* What mv has copied may since have been replaced by the next delivery of that name. */
static bool check_as_read(Fs *fs, const char *path, pid_t pid, GError **error) {
    if (!recent_has(fs->read_by, reading(path, "", pid)))
        return true;
    g_autoptr(Object) present = NULL;
    if (!lake_stat(fs->lake, path, &present, error))
        return false;
    return !present || recent_has(fs->read_by, reading(path, present->version, pid)) ||
           error_set(error, EBUSY, "it has changed on the server since it was copied, so it stays");
}

/* The open files whose names are about to change. They are locked until it is cleared. */
typedef struct {
    GPtrArray *edits;
} Held;

static void held_clear(Held *held) {
    for (unsigned i = 0; held->edits && i < held->edits->len; i++)
        pthread_mutex_unlock(&((Edit *)held->edits->pdata[i])->lock);
    g_clear_pointer(&held->edits, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Held, held_clear)

static void hold(Held *held, Fs *fs, const char *key, const char *other_key) {
    LOCKED(&fs->gathering);
    held->edits = g_ptr_array_new_with_free_func((GDestroyNotify)edit_unref);
    edits_collect(fs->edits, key, held->edits);
    if (other_key)
        edits_collect(fs->edits, other_key, held->edits);
    for (unsigned i = 0; i < held->edits->len; i++)
        pthread_mutex_lock(&((Edit *)held->edits->pdata[i])->lock);
}

static bool settle_held(const Held *held, GError **error) {
    for (unsigned i = 0; i < held->edits->len; i++)
        if (!edit_settle_locked(held->edits->pdata[i], error))
            return false;
    return true;
}

/* `to` is NULL if they were removed. */
static void move_held(const Held *held, const char *from, const char *to) {
    for (unsigned i = 0; i < held->edits->len; i++) {
        Edit *edit = held->edits->pdata[i];
        if (!edit->path || !key_covers(from, edit->path))
            continue;
        g_autofree char *path = to ? g_strconcat(to, edit->path + strlen(from), NULL) : NULL;
        edit_move_locked(edit, path);
    }
}

bool in_place_remove(Fs *fs, const Entry *entry, pid_t pid, GError **error) {
    if (entry->kind == KIND_NOTHING)
        return error_set(error, ENOENT, "it is gone");
    if (entry->kind == KIND_FOLDER)
        return error_set(error, EISDIR, "it is a folder");
    LOCKED(name_lock(fs, entry->path));
    g_auto(Held) held = {0};

    hold(&held, fs, entry->path, NULL);
    /* Bytes that cannot be stored are no reason to keep the file. */
    settle_held(&held, NULL);
    if (!check_as_read(fs, entry->path, pid, error) ||
        !lake_remove(fs->lake, entry->path, NULL, error))
        return false;
    move_held(&held, entry->path, NULL);
    unstored_remove(fs->unstored, entry->path);
    return true;
}

static void note_renamed(Fs *fs, const Entry *from, const char *key, Entry *to) {
    g_autofree char *folder = key_parent(from->path);
    g_autoptr(NameTable) table = folder_cache_peek(catalog_cache(fs->lake->catalog), folder);
    const Row *row = table ? name_table_find(table, key_name(from->path)) : NULL;
    g_autoptr(Object) moved = row ? row_to_object(row, g_strdup(key)) : NULL;
    Store *store = fs->lake->store;
    g_autofree char *target =
        from->kind == KIND_LINK ? store->in_place->read_link(store, key, NULL) : NULL;
    if (target && recent_has(fs->own_links, link_of(from->path, target)))
        recent_add(fs->own_links, link_of(key, target));
    if (key_is_folder(key)) {
        lake_forget_below(fs->lake, from->path);
        lake_forget_below(fs->lake, key);
    }
    lake_note(fs->lake, from->path, NULL);
    if (moved)
        lake_note(fs->lake, key, moved);
    else
        lake_forget(fs->lake, key);
    entry_assign(to, from);
    entry_move(to, from->path, key);
}

bool in_place_rename(Fs *fs, const Entry *from, Entry *to, bool replaces, GError **error) {
    if (from->kind == KIND_NOTHING)
        return error_set(error, ENOENT, "it is gone");
    Store *store = fs->lake->store;
    bool needs_slash = from->kind == KIND_FOLDER && to->kind != KIND_FOLDER;
    g_autofree char *key = g_strconcat(to->path, needs_slash ? "/" : "", NULL);
    if (key_covers(key, from->path) || key_covers(from->path, key))
        return error_set(error, EINVAL, "one is in the other");

    LOCKED(name_lock(fs, key));
    g_auto(Held) held = {0};
    g_autoptr(GError) failure = NULL;
    hold(&held, fs, from->path, key);
    if (!settle_held(&held, error))
        return false;
    if (!store->ops->rename(store, from->path, key, replaces, &failure)) {
        lake_forget(fs->lake, from->path);
        return adopt(fs, key, NULL, failure, NULL, error);
    }
    move_held(&held, key, NULL);
    move_held(&held, from->path, key);
    note_renamed(fs, from, key, to);
    return true;
}

bool in_place_alter(Fs *fs, NodeId node, const Alteration *change, GError **error) {
    Store *store = fs->lake->store;
    g_auto(Entry) entry = {0};
    nodes_get(fs->nodes, node, &entry);
    g_autoptr(Edit) edit = entry.edit ? edit_ref(entry.edit) : edits_find(fs->edits, entry.path);
    bool applies = false;
    if (edit && !edit_alter(edit, change, &applies, error))
        return false;
    if (applies) {
        nodes_set(fs->nodes, node, &(Entry){.kind = KIND_EDIT, .path = entry.path, .edit = edit});
        return true;
    }
    g_autoptr(Object) subject =
        entry.object ? object_ref(entry.object) : store->ops->look(store, entry.path, error);
    if (!subject)
        return false;
    g_autoptr(GError) failure = NULL;
    Object *altered = store->in_place->alter(store, subject, change, &failure);
    if (altered && (altered->mode & S_IFMT) != (subject->mode & S_IFMT)) {
        g_clear_pointer(&altered, object_unref);
        error_set(&failure, ESTALE, "the name stands for something else by now");
    }
    if (!adopt(fs, subject->key, altered, failure, &entry, error))
        return false;
    nodes_set(fs->nodes, node, &entry);
    return true;
}
