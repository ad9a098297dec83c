/* Trees keyed by path, in which everything below a folder is adjacent. */
#pragma once

#include <glib.h>
#include <stdbool.h>

static inline int path_compare(const void *a, const void *b, void *unused) {
    return strcmp(a, b);
}

/* The first node from `first` on, if it lies below `folder`. */
static inline GTreeNode *path_tree_first(GTree *tree, const char *folder, const char *first) {
    GTreeNode *node = g_tree_lower_bound(tree, first);
    return node && g_str_has_prefix(g_tree_node_key(node), folder) ? node : NULL;
}

/* Adds to the set `names` each subfolder of `folder` that has a path in the tree, with its slash,
 * and each file in it whose value passes `is_listed`. */
void path_tree_list(GTree *tree, const char *folder, bool (*is_listed)(void *value),
                    GHashTable *names);
