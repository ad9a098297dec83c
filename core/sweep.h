/* Notices a program that walks a bucket's tree, and answers it from flat listings that grow as it
 * goes on, rather than from one for each folder. Safe from any thread. */
#pragma once

#include "core/folder_cache.h"
#include "core/store.h"

typedef struct Sweep Sweep;

Sweep *sweep_new(Store *store, FolderCache *cache, ApplyChange apply);
void sweep_free(Sweep *sweep);

/* A folder's table, or NULL if it has to be listed by itself. Others go to load_offer. */
NameTable *sweep_load(Sweep *sweep, const char *folder, Load *load);
/* To be told each folder that a program reads. Gives, once, the one at which its walk will run out
 * of tables. */
char *sweep_take_next(Sweep *sweep, const char *listed);
