/* Everything below a folder, arranged by the partition of its modification time. A path in this
 * tree is a partition followed by the key's own path below the folder. Safe from any thread. */
#pragma once

#include "core/folder_cache.h"
#include "core/partition.h"
#include "core/store.h"

typedef struct ByHour ByHour;

ByHour *by_hour_new(Store *store, const Partitioning *partitioning, Lifetime lifetime);
void by_hour_free(ByHour *by_hour);
FolderCache *by_hour_cache(ByHour *by_hour);

/* As catalog_find and catalog_list, for a `path` in the tree of `folder`. A file that is found has
 * its real key. */
bool by_hour_find(ByHour *by_hour, const char *folder, const char *path, Object **found,
                  GError **error);
NameTable *by_hour_list(ByHour *by_hour, const char *folder, const char *path, GError **error);
