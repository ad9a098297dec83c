#include "core/store.h"

void store_free(Store *store) {
    g_free(store->identity);
    store->ops->free(store);
}

bool store_stat_finish(Future *stat, Object **found, GError **error) {
    g_autoptr(GError) failure = NULL;
    object_assign(found, future_get(stat, &failure));
    return *found || error_code(failure) == ENOENT || error_copy(error, failure);
}

bool store_stat(Store *store, const char *key, Object **found, GError **error) {
    g_autoptr(Future) stat = store->ops->stat(store, key);
    return store_stat_finish(stat, found, error);
}

bool store_look(Store *store, const char *path, Object **found, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(Object) object = store->ops->look(store, path, &failure);
    object_assign(found, object);
    return object || error_code(failure) == ENOENT || error_copy(error, failure);
}

typedef struct {
    const char *folder;
    FolderState state;
} Probe;

static void probe_visit(void *data, const Object *item) {
    Probe *probe = data;
    FolderState seen = g_str_equal(item->key, probe->folder) ? FOLDER_EMPTY : FOLDER_OCCUPIED;
    probe->state = MAX(probe->state, seen);
}

bool store_probe_folder(Store *store, const char *folder, FolderState *state, GError **error) {
    Probe probe = {folder, FOLDER_ABSENT};
    /* Two, because the first may be the folder's own marker. Recursive, because a versioned store
     * may still show a subfolder whose keys are all deleted. */
    Listing listing = {
        .prefix = folder, .recursive = true, .limit = 2, .visit = probe_visit, .data = &probe};
    bool listed = store->ops->list(store, &listing, error);
    g_free(listing.stopped_at);
    *state = probe.state;
    return listed;
}

Object *target_result(const Target *target, const char *version, uint64_t size, int64_t modified) {
    Object *object = object_new(g_strdup(target->key), version, size, modified);
    object->described = true;
    object->given_mtime = target->given_mtime;
    object->given_name = g_strdup(target->given_name);
    object->properties = g_strdupv(target->properties);
    return object;
}

Target *target_copy(const Target *target) {
    Target *copy = g_new(Target, 1);
    *copy = (Target){
        .key = g_strdup(target->key),
        .replaces = g_strdup(target->replaces),
        .token = g_strdup(target->token),
        .given_mtime = target->given_mtime,
        .given_name = g_strdup(target->given_name),
        .properties = g_strdupv(target->properties),
        .yields = target->yields,
    };
    return copy;
}

void target_free(Target *target) {
    g_free((char *)target->key);
    g_free((char *)target->replaces);
    g_free((char *)target->token);
    g_free((char *)target->given_name);
    g_strfreev(target->properties);
    g_free(target);
}

bool target_conflict(const Target *target, GError **error) {
    return error_set(error, target->replaces ? ESTALE : EEXIST,
                     "another writer %s '%s' first, and that was left as it is; write it again",
                     target->replaces ? "changed" : "created", target->key);
}
