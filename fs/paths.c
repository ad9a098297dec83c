#include "fs/paths.h"

void path_tree_list(GTree *tree, const char *folder, bool (*is_listed)(void *value),
                    GHashTable *names) {
    size_t length = strlen(folder);
    for (GTreeNode *node = path_tree_first(tree, folder, folder);
         node && g_str_has_prefix(g_tree_node_key(node), folder); node = g_tree_node_next(node)) {
        const char *name = (const char *)g_tree_node_key(node) + length;
        const char *slash = strchr(name, '/');
        if (slash)
            g_hash_table_add(names, g_strndup(name, (size_t)(slash + 1 - name)));
        else if (*name && is_listed(g_tree_node_value(node)))
            g_hash_table_add(names, g_strdup(name));
    }
}
