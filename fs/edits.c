#include "fs/edits.h"

#include "core/sync.h"
#include "fs/paths.h"

struct Edits {
    pthread_mutex_t lock;
    GTree *by_path;    /* owns the paths and the references */
    GHashTable *paths; /* by edit */
};

Edits *edits_new(void) {
    Edits *edits = g_new(Edits, 1);
    *edits = (Edits){PTHREAD_MUTEX_INITIALIZER,
                     g_tree_new_full(path_compare, NULL, g_free, (GDestroyNotify)edit_unref),
                     g_hash_table_new(NULL, NULL)};
    return edits;
}

void edits_free(Edits *edits) {
    g_tree_unref(edits->by_path);
    g_hash_table_unref(edits->paths);
    g_free(edits);
}

static void remove_locked(Edits *edits, Edit *edit) {
    void *path;
    if (edit && g_hash_table_steal_extended(edits->paths, edit, NULL, &path))
        g_tree_remove(edits->by_path, path);
}

void edits_put(Edits *edits, Edit *edit, const char *path) {
    LOCKED(&edits->lock);
    remove_locked(edits, edit);
    remove_locked(edits, g_tree_lookup(edits->by_path, path));
    char *own = g_strdup(path);
    g_tree_insert(edits->by_path, own, edit_ref(edit));
    g_hash_table_insert(edits->paths, edit, own);
}

void edits_remove(Edits *edits, Edit *edit) {
    LOCKED(&edits->lock);
    remove_locked(edits, edit);
}

Edit *edits_find(Edits *edits, const char *path) {
    LOCKED(&edits->lock);
    Edit *edit = g_tree_lookup(edits->by_path, path);
    return edit ? edit_ref(edit) : NULL;
}

void edits_collect(Edits *edits, const char *key, GPtrArray *found) {
    LOCKED(&edits->lock);
    for (GTreeNode *node = path_tree_first(edits->by_path, key, key); node;
         node = g_tree_node_next(node)) {
        const char *path = g_tree_node_key(node);
        if (!key_covers(key, path))
            return;
        g_ptr_array_add(found, edit_ref(g_tree_node_value(node)));
    }
}
