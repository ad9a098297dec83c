#include "core/by_hour.h"

#define MOST_ROWS 250000

struct ByHour {
    Store *store;
    const Partitioning *partitioning;
    FolderCache *cache; /* one table for each tree, with whole paths for names */
};

static bool drop_on_change(void *owner, NameTable *table, const char *path, const Object *object) {
    return false;
}

ByHour *by_hour_new(Store *store, const Partitioning *partitioning, Lifetime lifetime) {
    ByHour *by_hour = g_new(ByHour, 1);
    *by_hour =
        (ByHour){store, partitioning, folder_cache_new(lifetime, MOST_ROWS, drop_on_change, NULL)};
    return by_hour;
}

void by_hour_free(ByHour *by_hour) {
    folder_cache_free(by_hour->cache);
    g_free(by_hour);
}

FolderCache *by_hour_cache(ByHour *by_hour) {
    return by_hour->cache;
}

typedef struct {
    const ByHour *by_hour;
    size_t folder_length;
    NameTable *table;
} Build;

static void add_file(void *data, const Object *item) {
    const Build *build = data;
    if (key_is_folder(item->key))
        return;
    g_autofree char *hour = partitioning_format(build->by_hour->partitioning, item->modified);
    g_autofree char *path = g_strconcat(hour, item->key + build->folder_length, NULL);
    name_table_set(build->table, (RowId){path, "", 1}, item);
}

static NameTable *load_tree(void *data, const char *folder, Load *load, GError **error) {
    const ByHour *by_hour = data;
    g_autoptr(NameTable) table = name_table_new();
    Build build = {by_hour, strlen(folder), table};
    Listing listing = {.prefix = folder, .recursive = true, .visit = add_file, .data = &build};
    bool listed = by_hour->store->ops->list(by_hour->store, &listing, error);
    return listed ? g_steal_pointer(&table) : NULL;
}

/* The first row from `first` on, if its path starts with `prefix`. */
static const Row *first_below(NameTable *tree, const char *prefix, const char *first) {
    g_autoptr(GPtrArray) rows = name_table_range(tree, first, 1, true);
    const Row *row = rows->len > 0 ? rows->pdata[0] : NULL;
    return row && g_str_has_prefix(row->name, prefix) ? row : NULL;
}

bool by_hour_find(ByHour *by_hour, const char *folder, const char *path, Object **found,
                  GError **error) {
    g_autoptr(NameTable) tree = folder_cache_get(by_hour->cache, folder, load_tree, by_hour, error);
    if (!tree)
        return false;
    g_autofree char *as_folder = g_strconcat(path, "/", NULL);
    const Row *row = name_table_find(tree, path);
    size_t hour_length = partitioning_match(by_hour->partitioning, path).length;
    if (first_below(tree, as_folder, as_folder))
        *found = object_new(g_strdup(folder), "", 0, 0);
    else
        *found = row ? row_to_object(row, g_strconcat(folder, path + hour_length, NULL)) : NULL;
    return true;
}

NameTable *by_hour_list(ByHour *by_hour, const char *folder, const char *path, GError **error) {
    g_autoptr(NameTable) tree = folder_cache_get(by_hour->cache, folder, load_tree, by_hour, error);
    if (!tree)
        return NULL;
    NameTable *children = name_table_new();
    g_autoptr(GString) next = g_string_new(path);
    for (const Row *row; (row = first_below(tree, path, next->str));) {
        const char *rest = row->name + strlen(path);
        size_t length = strcspn(rest, "/");
        g_autofree char *name = g_strndup(rest, length + (rest[length] == '/'));
        if (key_segment_is_usable(rest, length))
            name_table_add(children, (RowId){name, "", 1}, &(Object){.version = ""});
        /* The least path that lies past this child: '0' is the byte after the slash. */
        g_string_printf(next, "%s%.*s%s", path, (int)length, rest, rest[length] ? "0" : "\x01");
    }
    return children;
}
