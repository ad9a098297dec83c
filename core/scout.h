/* Opens files and lists folders ahead of a program that goes through a tree, as each costs round
 * trips. On a server it acts only if that has plain files. Safe from any thread. */
#pragma once

#include <sys/types.h>

#include "core/catalog.h"
#include "core/transfer.h"

typedef struct Scout Scout;

/* Files which nobody has asked for yet may take a quarter of the budget. */
Scout *scout_new(const Transfers *transfers, Catalog *catalog, Lifetime lifetime);
void scout_free(Scout *scout);

typedef struct {
    /* It gets only what was fetched for it, and so nothing from before its start. */
    pid_t program;
    /* A guess that it takes a folder's names in the order of their keys' hashes, as one does that
     * sorts by inode number. */
    bool by_hash;
} Opener;

/* As store_open. A small object may come as from fetch_whole. */
Object *scout_open(Scout *scout, Object *listed, Opener opener, GError **error);
/* Starts to list a folder that is not known yet, and tells whether it did. */
bool scout_list_soon(Scout *scout, const char *folder);
void scout_note_listed(Scout *scout, const char *folder);
/* Drops what it has of a file that was changed, or of all below a folder. */
void scout_forget(Scout *scout, const char *key);
void scout_drop_expired(Scout *scout);
