#include "core/lake.h"

#include "core/sync.h"

Lake *lake_new(const LakeConfig *config) {
    Store *store = config->transfers.store;
    Catalog *catalog = catalog_new(store, config->lifetime);
    Lake *lake = g_new(Lake, 1);
    *lake = (Lake){
        .config = *config,
        .store = store,
        .catalog = catalog,
        .landings =
            landings_new(store, catalog, config->partitioning, config->lookback, config->lifetime),
        .by_hour = by_hour_new(store, config->partitioning, config->lifetime),
        .details = details_new(store, config->lifetime.longest),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .claimed_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    lake->scout = scout_new(&lake->config.transfers, catalog, config->lifetime);
    return lake;
}

void lake_free(Lake *lake) {
    scout_free(lake->scout);
    catalog_free(lake->catalog);
    landings_free(lake->landings);
    by_hour_free(lake->by_hour);
    details_free(lake->details);
    g_hash_table_unref(lake->claimed_keys);
    g_free(lake);
}

void lake_trim(Lake *lake) {
    folder_cache_drop_expired(catalog_cache(lake->catalog));
    folder_cache_drop_expired(landings_cache(lake->landings));
    folder_cache_drop_expired(by_hour_cache(lake->by_hour));
    scout_drop_expired(lake->scout);
    budget_trim(lake->config.transfers.budget);
}

bool lake_lands_in(const Lake *lake, const char *folder) {
    /* By the URL, because the store's root may itself lie in a partition. */
    g_autofree char *url = lake->store->ops->url(lake->store, folder);
    PartitionMatch match;
    bool among_buckets = g_str_has_suffix(url, "://");
    return lake->config.lands && !among_buckets &&
           !partitioning_find(lake->config.partitioning, url, &match);
}

char *lake_dataset_of(const Lake *lake, const char *key) {
    PartitionMatch match;
    const char *partition = partitioning_find(lake->config.partitioning, key, &match);
    if (partition)
        return g_strndup(key, (size_t)(partition - key));
    return key_folder(key);
}

void lake_note(Lake *lake, const char *key, Object *object) {
    scout_forget(lake->scout, key);
    if (!lake->store->in_place)
        details_note(lake->details, key, object);
    folder_cache_note(catalog_cache(lake->catalog), key, object);
    folder_cache_note(landings_cache(lake->landings), key, object);
    folder_cache_note(by_hour_cache(lake->by_hour), key, object);
}

void lake_note_new_folder(Lake *lake, const char *folder) {
    folder_cache_note_empty(catalog_cache(lake->catalog), folder);
    folder_cache_forget(landings_cache(lake->landings), folder);
}

void lake_forget(Lake *lake, const char *key) {
    g_autofree char *folder = key_parent(key);
    scout_forget(lake->scout, key);
    folder_cache_forget(catalog_cache(lake->catalog), folder);
}

void lake_forget_below(Lake *lake, const char *folder) {
    scout_forget(lake->scout, folder);
    folder_cache_forget_below(catalog_cache(lake->catalog), folder);
}

bool lake_is_outdated_by(const GError *failure) {
    int code = error_code(failure);
    return code == ENOENT || code == EEXIST || code == ESTALE || code == EISDIR;
}

bool lake_stat(Lake *lake, const char *key, Object **found, GError **error) {
    if (!store_stat(lake->store, key, found, error))
        return false;
    lake_note(lake, key, *found);
    return true;
}

static bool finish_describing(Lake *lake, Future *stat, Object **object, GError **error) {
    g_autoptr(Object) listed = object_ref(*object);
    if (!store_stat_finish(stat, object, error))
        return false;
    if (!object_same(listed, *object))
        lake_note(lake, listed->key, *object);
    return true;
}

bool lake_describe(Lake *lake, Object **object, GError **error) {
    if ((*object)->described)
        return true;
    size_t ahead;
    g_autoptr(Future) stat = details_get(lake->details, *object, &ahead);
    if (ahead > 0) {
        g_autoptr(GPtrArray) following = catalog_following(lake->catalog, (*object)->key, ahead);
        details_prefetch(lake->details, following);
    }
    return finish_describing(lake, stat, object, error);
}

bool lake_find_landing(Lake *lake, const char *folder, const char *name, const char *partition,
                       Object **found, GError **error) {
    g_autofree char *passed = NULL;
    for (;;) {
        g_autoptr(Object) candidate = NULL;
        if (!landings_find(lake->landings, folder, name, partition, passed, &candidate, error))
            return false;
        if (!candidate)
            return true;
        g_free(passed);
        passed = g_strdup(candidate->key);

        size_t ahead;
        g_autoptr(Future) stat = details_get(lake->details, candidate, &ahead);
        if (ahead > 0) {
            g_autoptr(GPtrArray) following =
                landings_following(lake->landings, folder, name, ahead);
            details_prefetch(lake->details, following);
        }
        if (!finish_describing(lake, stat, &candidate, error))
            return false;
        if (candidate && landing_was_written_as(candidate, name)) {
            *found = g_steal_pointer(&candidate);
            return true;
        }
    }
}

bool lake_set_mtime(Lake *lake, Object **object, int64_t mtime, GError **error) {
    if (object_mtime(*object) == mtime)
        return true;
    g_autoptr(Object) changed = lake->store->ops->set_mtime(lake->store, *object, mtime, error);
    if (!changed)
        return false;
    lake_note(lake, changed->key, changed);
    object_assign(object, changed);
    return true;
}

bool lake_remove(Lake *lake, const char *key, const char *version, GError **error) {
    if (!lake->store->ops->remove(lake->store, key, version, error))
        return false;
    lake_note(lake, key, NULL);
    return true;
}

void lake_prune_partition(Lake *lake, const char *key) {
    g_autofree char *folder = key_parent(key);
    for (unsigned level = partitioning_depth(lake->config.partitioning); level > 0; level--) {
        if (lake->store->real_folders)
            lake->store->ops->remove(lake->store, folder, NULL, NULL);
        *(char *)key_name(folder) = '\0';
        folder_cache_forget(catalog_cache(lake->catalog), folder);
    }
}

bool lake_claim(Lake *lake, const char *key) {
    LOCKED(&lake->lock);
    return g_hash_table_add(lake->claimed_keys, g_strdup(key));
}

void lake_unclaim(Lake *lake, const char *key) {
    LOCKED(&lake->lock);
    g_hash_table_remove(lake->claimed_keys, key);
}
