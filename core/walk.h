/* Goes through a tree folder by folder, listing many at once. */
#pragma once

#include "core/store.h"

/* The calls come from several threads, but one at a time. */
typedef struct {
    /* Gets each file and folder, and a folder once more if it is empty. For a folder, it returns
     * whether to go into it. */
    bool (*visit)(void *data, const Object *item, bool is_empty_folder);
    void (*failed)(void *data, const char *folder, const GError *cause);
    void *data;
} Walker;

/* Links to folders are not followed. */
void walk_tree(Store *store, const char *top, const Walker *walker);
