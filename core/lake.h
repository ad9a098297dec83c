/* A store together with what is cached about it and the way files land in it. All changes go
 * through here, so that the caches agree. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "core/by_hour.h"
#include "core/catalog.h"
#include "core/details.h"
#include "core/landings.h"
#include "core/scout.h"
#include "core/transfer.h"

typedef struct {
    Transfers transfers;
    const Partitioning *partitioning;
    bool lands;   /* new files go into partitions; if not, `partitioning` serves only by_hour */
    bool replace; /* a second landing in one partition overwrites the first */
    size_t lookback;
    Lifetime lifetime;
} LakeConfig;

typedef struct {
    LakeConfig config;
    Store *store;
    Catalog *catalog;
    Landings *landings;
    ByHour *by_hour;
    Details *details;
    Scout *scout;

    pthread_mutex_t lock;
    GHashTable *claimed_keys;
} Lake;

/* Borrows what `config` points to. */
Lake *lake_new(const LakeConfig *config);
void lake_free(Lake *lake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lake, lake_free)
/* Gives back memory that is no longer of use. To be called every few seconds. */
void lake_trim(Lake *lake);

/* Whether a new file in this folder lands in a partition, rather than being stored as written. */
bool lake_lands_in(const Lake *lake, const char *folder);
/* The part of `key` before its partition; all of its folder if it is in none. */
char *lake_dataset_of(const Lake *lake, const char *key);

/* The newest landing of a name, described, or NULL. `partition`, if given, limits the search. */
bool lake_find_landing(Lake *lake, const char *folder, const char *name, const char *partition,
                       Object **found, GError **error);
/* Replaces an object from the catalog by a described one, or by NULL if it is gone. */
bool lake_describe(Lake *lake, Object **object, GError **error);
/* Asks the store, whatever is cached. */
bool lake_stat(Lake *lake, const char *key, Object **found, GError **error);

/* Records that `key` now holds a described object or, with NULL, nothing. */
void lake_note(Lake *lake, const char *key, Object *object);
void lake_note_new_folder(Lake *lake, const char *folder);
/* For a store that is changed in place: what is at `key`, or below it, is not known any more. */
void lake_forget(Lake *lake, const char *key);
void lake_forget_below(Lake *lake, const char *folder);
/* Whether a failure shows that what was listed no longer holds. */
bool lake_is_outdated_by(const GError *failure);

bool lake_set_mtime(Lake *lake, Object **object, int64_t mtime, GError **error);
bool lake_remove(Lake *lake, const char *key, const char *version, GError **error);
/* After a landing was removed: lets its partition's folders go if they are empty now. */
void lake_prune_partition(Lake *lake, const char *key);

/* Keeps two deliveries of this process from heading for one key. False if it is claimed. */
bool lake_claim(Lake *lake, const char *key);
void lake_unclaim(Lake *lake, const char *key);
