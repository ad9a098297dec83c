/* Opens files and lists folders ahead of a program that goes through a tree, for a store in which
 * each costs round trips. It acts only if the store has plain files. Safe from any thread. */
#pragma once

#include "core/catalog.h"

typedef struct Scout Scout;

/* `room` is the memory that files which nobody has asked for yet may take. */
Scout *scout_new(Store *store, Catalog *catalog, uint64_t room, Lifetime lifetime);
void scout_free(Scout *scout);

/* As InPlaceOps.open. `by_hash` is a guess that the program takes a folder's names in the order of
 * their keys' hashes, as one does that sorts by inode number. */
Object *scout_open(Scout *scout, const Object *listed, bool by_hash, GError **error);
void scout_note_listed(Scout *scout, const char *folder);
/* Drops what it has of a file that was changed, or of all below a folder. */
void scout_forget(Scout *scout, const char *key);
void scout_drop_expired(Scout *scout);
