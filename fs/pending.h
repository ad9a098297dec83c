/* The files that are being written or wait to be stored, by the path that they were written as.
 * They hide what the store has under that name. Safe from any thread. */
#pragma once

#include "fs/state.h"

Pending *pending_new(void);
void pending_free(Pending *pending);

/* Enters or moves a file, displacing any other at that path. The caller has a reference. */
void pending_put(Pending *pending, File *file, const char *path);
void pending_remove(Pending *pending, File *file);

bool pending_contains(Pending *pending, File *file);
/* A new reference, or NULL. A file that lands has no short name under .here. */
File *pending_find(Pending *pending, Lens lens, const char *path);
bool pending_any_below(Pending *pending, const char *folder);
/* Adds to the set `names` the files that will be stored directly in `folder`, and the subfolders,
 * with their slash, that have any file below them. */
void pending_list(Pending *pending, const char *folder, GHashTable *names);
/* New references to all of them. */
GPtrArray *pending_all(Pending *pending);
