#include "fs/listing.h"

#include "core/log.h"
#include "fs/folders.h"
#include "fs/pending.h"

static bool gather(Fs *fs, const Entry *folder, FolderListing *listing, GError **error) {
    Lake *lake = fs->lake;
    if (folder->lens == LENS_BRIDGE) {
        const GPtrArray *sources = fs->session->sources;
        for (unsigned i = 0; i < sources->len; i++)
            g_hash_table_add(listing->unstored,
                             g_strconcat(((Fs *)sources->pdata[i])->name, "/", NULL));
        listing->stored = name_table_new();
        return true;
    }
    if (folder->lens == LENS_BY_HOUR) {
        listing->stored = by_hour_list(lake->by_hour, folder->path, folder->hour_path, error);
        return listing->stored != NULL;
    }
    if (!resolve_await_landings(fs, folder->path, error))
        return false;
    /* These first: a file that is stored meanwhile then shows in one place or both, never none. */
    pending_list(fs->pending, folder->path, listing->unstored);
    folders_list(fs->folders, folder->path, listing->unstored);
    listing->stored = catalog_list(lake->catalog, folder->path, error);
    scout_note_listed(lake->scout, folder->path);
    return listing->stored != NULL;
}

static bool is_hidden_by_folder(const FolderListing *listing, const char *name) {
    char as_folder[NAME_MAX + 2];
    g_snprintf(as_folder, sizeof as_folder, "%s/", name);
    return !key_is_folder(name) && name_table_find(listing->stored, as_folder);
}

FolderListing *folder_listing_new(Fs *fs, const Entry *folder, GError **error) {
    g_autoptr(FolderListing) listing = g_new(FolderListing, 1);
    *listing = (FolderListing){g_ptr_array_new(), NULL,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!gather(fs, folder, listing, error))
        return NULL;
    g_autoptr(GPtrArray) rows = name_table_range(listing->stored, "", SIZE_MAX, true);
    for (unsigned i = 0; i < rows->len; i++) {
        char *name = ((Row *)rows->pdata[i])->name;
        g_hash_table_remove(listing->unstored, name);
        if (is_hidden_by_folder(listing, name))
            log_warning("the key '%s%s' is not shown, because a folder has the same name",
                        folder->path, name);
        else
            g_ptr_array_add(listing->names, name);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, listing->unstored);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(listing->names, name);
    return g_steal_pointer(&listing);
}

void folder_listing_free(FolderListing *listing) {
    g_ptr_array_unref(listing->names);
    g_clear_pointer(&listing->stored, name_table_unref);
    g_hash_table_unref(listing->unstored);
    g_free(listing);
}
