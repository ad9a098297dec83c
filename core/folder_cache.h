/* Keeps a NameTable for each of many folders: loads each once however many threads ask, applies
 * this process's own changes to it, even those made during the load, and lets it expire. */
#pragma once

#include "core/name_table.h"

/* How long what was learned from a store may be used. */
typedef struct {
    double longest; /* seconds */
    bool adaptive;  /* less, down to a second, for what is quick to fetch again */
} Lifetime;

typedef struct FolderCache FolderCache;
typedef struct Load Load;

/* Brings a table up to date with a change at `path` below its folder; `object` is NULL for a
 * removal. Returns false to have the table dropped instead. */
typedef bool (*ApplyChange)(void *owner, NameTable *table, const char *path, const Object *object);
/* Returns the table for `folder`. It may hand over tables for other folders with load_offer. */
typedef NameTable *(*LoadTable)(void *data, const char *folder, Load *load, GError **error);

FolderCache *folder_cache_new(Lifetime lifetime, size_t most_rows, ApplyChange apply, void *owner);
void folder_cache_free(FolderCache *cache);

NameTable *folder_cache_get(FolderCache *cache, const char *folder, LoadTable load, void *data,
                            GError **error);
/* The table if it is there and fresh, else NULL. */
NameTable *folder_cache_peek(FolderCache *cache, const char *folder);
void load_offer(Load *load, const char *folder, NameTable *table);

void folder_cache_note(FolderCache *cache, const char *key, Object *object);
/* For a folder that is known to have nothing in it. */
void folder_cache_note_empty(FolderCache *cache, const char *folder);
void folder_cache_forget(FolderCache *cache, const char *folder);
void folder_cache_forget_below(FolderCache *cache, const char *folder);
void folder_cache_drop_expired(FolderCache *cache);
