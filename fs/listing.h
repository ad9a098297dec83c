/* The names in a folder of the mount at one moment: the store's, and those still on their way. */
#pragma once

#include "fs/resolve.h"

typedef struct {
    GPtrArray *names; /* a folder's ends in a slash */
    NameTable *stored;
    GHashTable *unstored; /* these two own the names */
} FolderListing;

FolderListing *folder_listing_new(Fs *fs, const Entry *folder, GError **error);
void folder_listing_free(FolderListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FolderListing, folder_listing_free)
