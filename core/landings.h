/* The landing index: for each folder, which names have landed in its partitions. It is built from
 * listings alone, so it needs no local state. Safe from any thread. */
#pragma once

#include "core/catalog.h"
#include "core/partition.h"
#include "core/store.h"

typedef struct Landings Landings;

/* It reaches back over a folder's newest `lookback` objects. */
Landings *landings_new(Store *store, Catalog *catalog, const Partitioning *partitioning,
                       size_t lookback, Lifetime lifetime);
void landings_free(Landings *landings);
FolderCache *landings_cache(Landings *landings);

/* The newest object that by its key may be a landing of `name`, or NULL. `partition` limits the
 * search to that one, and `before` to what is older than that key; both may be NULL. */
bool landings_find(Landings *landings, const char *folder, const char *name, const char *partition,
                   const char *before, Object **found, GError **error);
/* The newest landings of some of the names that follow `name`, going on into the folders beside
 * this one, as far as they are known without a request. */
GPtrArray *landings_following(Landings *landings, const char *folder, const char *name,
                              size_t limit);

/* A described orders~2.csv is a landing of orders.csv only if it says so: a user may have named it
 * that. */
bool landing_was_written_as(const Object *object, const char *name);

/* orders.csv.gz as variant 2 is orders~2.csv.gz; as variant 1 it is unchanged. */
char *variant_name(const char *name, uint32_t variant);
/* What all its variants from 2 on start with. */
char *variant_lead(const char *name);
/* The reverse of variant_name. */
char *variant_parse(const char *name, uint32_t *variant);
