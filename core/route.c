#include "core/route.h"

#include <sys/stat.h>

#define STOPS_LOOKED_AHEAD 64
#define SHORT_ROUTE 8

typedef struct {
    Object *item;
    uint64_t hash;
    bool announced;
} Stop;

struct Route {
    Catalog *catalog;
    bool by_hash;
    GQueue stops;
    char *top; /* the folder in which the stops end */
};

static void stop_free(void *data) {
    g_autofree Stop *stop = data;
    g_clear_pointer(&stop->item, object_unref);
}

static int compare_hashes(const void *a, const void *b) {
    uint64_t first = (*(Stop *const *)a)->hash, second = (*(Stop *const *)b)->hash;
    return (first > second) - (first < second);
}

static bool comes_after(const char *key, const char *other, bool by_hash) {
    return by_hash ? key_hash(key) > key_hash(other) : strcmp(key, other) > 0;
}

/* Puts a folder's files and subfolders first in line: those after `after`, unless that is NULL. */
static void enter(Route *route, const char *folder, NameTable *table, const char *after) {
    g_autoptr(GPtrArray) rows = name_table_range(table, "", SIZE_MAX, true),
                         stops = g_ptr_array_new();
    for (unsigned i = 0; i < rows->len; i++) {
        const Row *row = rows->pdata[i];
        g_autofree char *key = g_strconcat(folder, row->name, NULL);
        if ((row->mode && !S_ISREG(row->mode) && !S_ISDIR(row->mode)) ||
            (after && !comes_after(key, after, route->by_hash)))
            continue;
        Stop stop = {.hash = key_hash(key)};
        stop.item = row_to_object(row, g_steal_pointer(&key));
        g_ptr_array_add(stops, g_memdup2(&stop, sizeof stop));
    }
    if (route->by_hash)
        g_ptr_array_sort(stops, compare_hashes);
    for (unsigned i = stops->len; i-- > 0;)
        g_queue_push_head(&route->stops, stops->pdata[i]);
}

/* Only into a folder that the program has read through. */
static bool climb(Route *route, bool surely) {
    g_autofree char *left = route->top;
    route->top = key_parent(left);
    g_autoptr(NameTable) table =
        *left ? folder_cache_peek(catalog_cache(route->catalog), route->top) : NULL;
    if (!table || !(surely || name_table_notes(table)->enumerated)) {
        *route->top = '\0';
        return false;
    }
    enter(route, route->top, table, left);
    return true;
}

Route *route_new(Catalog *catalog, const char *key, bool by_hash) {
    Route *route = g_new(Route, 1);
    *route = (Route){catalog, by_hash, .top = g_strdup(key)};
    climb(route, true);
    return route;
}

void route_free(Route *route) {
    g_queue_clear_full(&route->stops, stop_free);
    g_free(route->top);
    g_free(route);
}

Object *route_next(Route *route) {
    while (route->stops.length == 0)
        if (!climb(route, false))
            return NULL;
    g_autofree Stop *stop = g_queue_pop_head(&route->stops);
    const char *key = stop->item->key;
    g_autoptr(NameTable) table = key_is_folder(key) ? catalog_glance(route->catalog, key) : NULL;
    if (table)
        enter(route, key, table, NULL);
    return stop->item;
}

GPtrArray *route_folders_ahead(Route *route) {
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    const GList *link = route->stops.head;
    for (unsigned i = 0; link && i < STOPS_LOOKED_AHEAD; i++, link = link->next) {
        Stop *stop = link->data;
        if (!stop->announced && S_ISDIR(stop->item->mode))
            g_ptr_array_add(folders, g_strdup(stop->item->key));
        stop->announced = true;
    }
    return folders;
}

bool route_is_short(Catalog *catalog, const char *from, const char *to, bool by_hash) {
    g_autofree char *folder = key_parent(to);
    g_autoptr(NameTable) table = folder_cache_peek(catalog_cache(catalog), folder);
    if (!table || !comes_after(to, from, by_hash))
        return false;
    g_autoptr(GPtrArray) rows =
        by_hash ? name_table_range(table, "", SIZE_MAX, true)
                : name_table_range(table, key_name(from), SHORT_ROUTE + 2, true);
    unsigned between = 0;
    for (unsigned i = 0; i < rows->len && between <= SHORT_ROUTE; i++) {
        g_autofree char *key = g_strconcat(folder, ((Row *)rows->pdata[i])->name, NULL);
        between += comes_after(key, from, by_hash) && comes_after(to, key, by_hash);
    }
    return between <= SHORT_ROUTE;
}
