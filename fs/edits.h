/* The files that are open for writing in place, by path. Safe from any thread. */
#pragma once

#include "fs/edit.h"

Edits *edits_new(void);
void edits_free(Edits *edits);

/* Enters or moves one, displacing any other at that path. The caller has a reference. */
void edits_put(Edits *edits, Edit *edit, const char *path);
void edits_remove(Edits *edits, Edit *edit);
/* A new reference, or NULL. */
Edit *edits_find(Edits *edits, const char *path);
/* Adds new references to the one with this key or, if it is a folder's, to all below it. */
void edits_collect(Edits *edits, const char *key, GPtrArray *found);
