/* What each folder of a store holds, answered from shared listings. Safe from any thread. */
#pragma once

#include "core/folder_cache.h"
#include "core/store.h"

typedef struct Catalog Catalog;

Catalog *catalog_new(Store *store, Lifetime lifetime);
void catalog_free(Catalog *catalog);
FolderCache *catalog_cache(Catalog *catalog);

/* Sets `found` to the file or folder of that name, or to NULL. Where there are both, the folder. */
bool catalog_find(Catalog *catalog, const char *folder, const char *name, Object **found,
                  GError **error);
/* The whole folder. The rows of its subfolders are named with a closing slash. */
NameTable *catalog_list(Catalog *catalog, const char *folder, GError **error);
/* Some of the files whose names follow `key`'s, as far as they are known without a request. */
GPtrArray *catalog_following(Catalog *catalog, const char *key, size_t limit);
