#include "tools/ingest/retire.h"

#include <sys/stat.h>

#include "core/in_place.h"
#include "core/reader.h"
#include "core/sync.h"

#define MOST_RACES 100

/* Adds the folder and those above it, innermost first, until one of them is there. */
static bool find_missing(Store *store, const char *folder, GPtrArray *missing, GError **error) {
    g_autofree char *key = g_strdup(folder);
    do {
        g_autoptr(Object) present = NULL;
        if (!store_stat(store, key, &present, error))
            return false;
        if (present)
            break;
        g_ptr_array_add(missing, g_strdup(key));
        key[key_name(key) - key] = '\0';
    } while (strlen(key) > 1);
    return true;
}

static bool make_folders(Store *store, const char *folder, GError **error) {
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);
    if (!find_missing(store, folder, missing, error))
        return false;
    for (unsigned i = missing->len; i-- > 0;) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Object) made =
            store->ops->make_folder(store, missing->pdata[i], ACCESSPERMS, &failure);
        if (!made && error_code(failure) != EEXIST)
            return error_copy(error, failure);
    }
    return true;
}

static bool is_made(Pass *pass, const char *folder) {
    LOCKED(&pass->lock);
    return g_hash_table_contains(pass->made_folders, folder);
}

static bool provide_folder(Pass *pass, const char *folder, GError **error) {
    if (is_made(pass, folder))
        return true;
    if (!make_folders(pass->job->from.store, folder, error))
        return false;
    LOCKED(&pass->lock);
    g_hash_table_add(pass->made_folders, g_strdup(folder));
    return true;
}

static char *variant_key(const char *key, uint32_t variant) {
    g_autofree char *folder = key_parent(key), *name = variant_name(key_name(key), variant);
    return g_strconcat(folder, name, NULL);
}

/* By halving, as a daily file has hundreds. `variant` is one that is taken. */
static bool find_free_variant(Store *store, const char *key, uint32_t *variant, GError **error) {
    uint32_t free = 0;
    for (uint32_t taken = *variant; free != taken + 1;) {
        uint32_t next = free ? taken + (free - taken) / 2 : taken * 2;
        g_autofree char *candidate = variant_key(key, next);
        g_autoptr(Object) present = NULL;
        if (next > INT32_MAX / 4)
            return error_set(error, EEXIST, "every name is taken");
        if (!store_look(store, candidate, &present, error))
            return false;
        *(present ? &taken : &free) = next;
    }
    *variant = free;
    return true;
}

/* Gives the key that it got. */
static char *move_to_processed(Pass *pass, const char *key, const char *path, GError **error) {
    Store *store = pass->job->from.store;
    g_autofree char *wanted = g_strconcat(pass->job->processed, path, NULL),
                    *folder = key_parent(wanted);
    if (!provide_folder(pass, folder, error))
        return NULL;
    for (uint32_t variant = 1, races = 0;; races++) {
        g_autofree char *target = variant_key(wanted, variant);
        g_autoptr(GError) failure = NULL;
        if (store->ops->rename(store, key, target, false, &failure))
            return g_steal_pointer(&target);
        if (error_code(failure) != EEXIST || races == MOST_RACES) {
            error_copy(error, failure);
            return NULL;
        }
        if (!find_free_variant(store, wanted, &variant, error))
            return NULL;
    }
}

static char *aside_key(const Arrival *arrival) {
    g_autofree char *folder = key_parent(arrival->path);
    return g_strconcat(folder, SET_ASIDE_PREFIX, key_name(arrival->path), NULL);
}

static bool has_changed(GError **error) {
    return error_set(error, ESTALE, "it has changed");
}

static bool has_landed_bytes(const Job *job, const Arrival *arrival, Object *moved, bool *same,
                             GError **error) {
    g_autoptr(Object) opened = store_open(job->from.store, moved, SMALL_FILE_BYTES, error);
    g_autoptr(Reader) reader = opened ? reader_new(&job->from, opened) : NULL;
    uint32_t crc = 0;
    if (!reader || !reader_pour(reader, 0, opened->size, crc32c_take_piece, &crc, error))
        return false;
    *same = opened->size == arrival->size && crc == arrival->crc;
    return true;
}

/* The next delivery may take the name between the check and the move, so what was moved is checked
 * too. If it is that one, it goes where the next run finds it. */
static bool check_moved(const Job *job, const Arrival *arrival, const char *key, GError **error) {
    Store *store = job->from.store;
    g_autoptr(Object) moved = NULL;
    /* A folder that takes files but shows none leaves nothing to check. */
    store_stat(store, key, &moved, NULL);
    bool fits = !moved || moved->size == arrival->listed->size;
    bool same = !moved || (fits && moved->modified == arrival->listed->modified);
    /* A gateway to an object store renames by copying, which gives a new time. */
    if (!same && fits && !has_landed_bytes(job, arrival, moved, &same, error))
        return error_prefix(error, "it is '%s' now, which cannot be checked: ", key);
    if (same)
        return true;
    g_autofree char *aside = aside_key(arrival);
    if (store->ops->rename(store, key, arrival->path, false, NULL) || g_str_equal(key, aside) ||
        store->ops->rename(store, key, aside, false, NULL))
        return has_changed(error);
    return error_set(
        error, EIO,
        "a newer file of that name was moved to '%s' instead, and has not landed; move it back",
        key);
}

static bool move_checked(Pass *pass, Arrival *arrival, GError **error) {
    g_autofree char *target = move_to_processed(pass, arrival->listed->key, arrival->path, error);
    if (!target || !check_moved(pass->job, arrival, target, error))
        return false;
    arrival->moved_to = g_steal_pointer(&target);
    return true;
}

/* Where it cannot be set aside, the check comes just before. */
static bool delete_checked(const Job *job, const Arrival *arrival, GError **error) {
    Store *store = job->from.store;
    const Object *listed = arrival->listed;
    g_autofree char *aside = aside_key(arrival);
    if (g_str_equal(aside, listed->key) ||
        !store->ops->rename(store, listed->key, aside, false, NULL))
        return store->ops->remove(store, listed->key, listed->version, error);
    if (!check_moved(job, arrival, aside, error))
        return false;
    if (store->ops->remove(store, aside, NULL, error))
        return true;
    store->ops->rename(store, aside, arrival->path, false, NULL);
    return false;
}

/* Before its file: a marker that stayed behind would vouch for the next file of that name, while a
 * file that stays behind is found to have landed. */
static bool retire_marker(Pass *pass, const Object *marker, GError **error) {
    Store *store = pass->job->from.store;
    g_autoptr(GError) failure = NULL;
    if (pass->job->afterwards == AFTER_DELETE)
        store->ops->remove(store, marker->key, NULL, &failure);
    else
        g_free(move_to_processed(pass, marker->key, marker->key, &failure));
    return !failure || error_code(failure) == ENOENT || error_copy(error, failure);
}

bool retire_arrival(Pass *pass, Arrival *arrival, GError **error) {
    const Job *job = pass->job;
    Store *store = job->from.store;
    g_autoptr(Object) present = NULL;
    if (!store_stat(store, arrival->listed->key, &present, error))
        return false;
    if (present && !object_same(present, arrival->listed))
        return has_changed(error);
    if (arrival->marker && !retire_marker(pass, arrival->marker, error))
        return false;
    if (!present)
        return true;
    g_autoptr(GError) failure = NULL;
    if (job->afterwards == AFTER_DELETE ? delete_checked(job, arrival, &failure)
                                        : move_checked(pass, arrival, &failure))
        return true;
    /* A mailbox server takes it away by itself, a moment after it was read. */
    return (error_code(failure) == ENOENT &&
            store_stat(store, arrival->listed->key, &present, NULL) && !present) ||
           error_copy(error, failure);
}
