#include "fs/pending.h"

#include "core/sync.h"
#include "fs/file.h"
#include "fs/paths.h"

struct Pending {
    pthread_mutex_t lock;
    GTree *files;
};

Pending *pending_new(void) {
    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){PTHREAD_MUTEX_INITIALIZER, g_tree_new_with_data(path_compare, NULL)};
    return pending;
}

void pending_free(Pending *pending) {
    g_autoptr(GPtrArray) files = pending_all(pending);
    for (unsigned i = 0; i < files->len; i++)
        pending_remove(pending, files->pdata[i]);
    g_tree_unref(pending->files);
    g_free(pending);
}

/* Gives the table's reference to the caller, to drop after the lock. */
static File *take_locked(Pending *pending, File *file) {
    if (!file || !file->pending_path)
        return NULL;
    g_tree_remove(pending->files, file->pending_path);
    g_clear_pointer(&file->pending_path, g_free);
    return file;
}

void pending_put(Pending *pending, File *file, const char *path) {
    g_autoptr(File) moved = NULL, displaced = NULL;
    LOCKED(&pending->lock);
    moved = take_locked(pending, file);
    displaced = take_locked(pending, g_tree_lookup(pending->files, path));
    file->pending_path = g_strdup(path);
    g_tree_insert(pending->files, file->pending_path, file_ref(file));
}

void pending_remove(Pending *pending, File *file) {
    g_autoptr(File) removed = NULL;
    LOCKED(&pending->lock);
    removed = take_locked(pending, file);
}

bool pending_contains(Pending *pending, File *file) {
    LOCKED(&pending->lock);
    return file->pending_path != NULL;
}

File *pending_find(Pending *pending, Lens lens, const char *path) {
    LOCKED(&pending->lock);
    File *file = g_tree_lookup(pending->files, path);
    return file && (lens == LENS_PLAIN || !file->lands) ? file_ref(file) : NULL;
}

bool pending_any_below(Pending *pending, const char *folder) {
    LOCKED(&pending->lock);
    return path_tree_first(pending->files, folder, folder) != NULL;
}

static bool has_true_key(void *data) {
    File *file = data;
    return !file->lands && !file->staged_by;
}

void pending_list(Pending *pending, const char *folder, GHashTable *names) {
    LOCKED(&pending->lock);
    path_tree_list(pending->files, folder, has_true_key, names);
}

GPtrArray *pending_all(Pending *pending) {
    GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)file_unref);
    LOCKED(&pending->lock);
    for (GTreeNode *node = g_tree_node_first(pending->files); node; node = g_tree_node_next(node))
        g_ptr_array_add(files, file_ref(g_tree_node_value(node)));
    return files;
}
