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

/* Its first names at least, for what nobody has asked for yet. NULL if it cannot be listed. */
NameTable *catalog_glance(Catalog *catalog, const char *folder);
/* After a program has read a folder: one that is worth a glance now, as its walk will get there. */
char *catalog_next_to_list(Catalog *catalog, const char *listed);

/* These two make no request. */

/* Some of the files, or the folders, that come after this one in its folder. */
GPtrArray *catalog_following(Catalog *catalog, const char *key, size_t limit);
/* Shows the files of a recursive listing from what is cached, and tells until when that holds.
 * Fails, perhaps halfway, if some of it is not cached or it is larger than the listing's limit. */
bool catalog_recall(Catalog *catalog, const Listing *listing, double *expires);
/* Whether a folder was read through, and has nothing left in it, not even a marker. */
bool catalog_knows_as_absent(Catalog *catalog, const char *folder);
