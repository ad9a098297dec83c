#include "core/catalog.h"

#include <math.h>

#include "core/log.h"
#include "core/sweep.h"

#define MOST_ROWS 250000
#define PAGE_KEYS 1000
/* A large folder is listed further once single lookups have cost about as many requests. */
#define ROWS_PER_MISS 250

struct Catalog {
    Store *store;
    Lifetime lifetime;
    FolderCache *cache;

    Sweep *sweep;
};

/* Records in a folder's table that `item` lies at `path` below it. */
static bool apply_change(void *owner, NameTable *table, const char *path, const Object *item) {
    static const Object a_folder = {.version = ""};
    size_t length = strcspn(path, "/");
    bool is_folder = path[length] == '/';
    bool is_deeper = is_folder && path[length + 1];
    /* A store that has modes lists its folders themselves. */
    bool has_own_row = item && item->mode;
    bool is_usable = key_segment_is_usable(path, length);
    if (item && !is_usable)
        name_table_notes(table)->has_unlisted = true;
    if (!*path || (is_deeper && (!item || has_own_row)))
        return true;
    if (!is_usable) {
        log_warning("the key '%s' is not shown, because it cannot be a path",
                    item ? item->key : path);
        return true;
    }
    char name[NAME_MAX + 2];
    g_strlcpy(name, path, length + is_folder + 1);
    name_table_set(table, (RowId){name, "", 1},
                   item && is_folder && !has_own_row ? &a_folder : item);
    return true;
}

Catalog *catalog_new(Store *store, Lifetime lifetime) {
    Catalog *catalog = g_new(Catalog, 1);
    FolderCache *cache = folder_cache_new(lifetime, MOST_ROWS, apply_change, NULL);
    *catalog = (Catalog){store, lifetime, cache, sweep_new(store, cache, apply_change)};
    return catalog;
}

void catalog_free(Catalog *catalog) {
    folder_cache_free(catalog->cache);
    sweep_free(catalog->sweep);
    g_free(catalog);
}

FolderCache *catalog_cache(Catalog *catalog) {
    return catalog->cache;
}

typedef struct {
    Catalog *catalog;
    size_t limit;
    size_t folder_length;
    NameTable *table;
} Fetch;

static void add_to_table(void *data, const Object *item) {
    const Fetch *fetch = data;
    apply_change(NULL, fetch->table, item->key + fetch->folder_length, item);
}

static NameTable *load_folder(void *data, const char *folder, Load *load, GError **error) {
    Fetch *fetch = data;
    Store *store = fetch->catalog->store;
    g_autoptr(NameTable) table = fetch->catalog->lifetime.longest >= 1
                                     ? sweep_load(fetch->catalog->sweep, folder, load)
                                     : NULL;
    if (table)
        return g_steal_pointer(&table);
    fetch->table = table = name_table_new();
    fetch->folder_length = strlen(folder);
    Listing listing = {
        .prefix = folder, .limit = fetch->limit, .visit = add_to_table, .data = fetch};
    if (!store->ops->list(store, &listing, error))
        return NULL;
    name_table_notes(table)->partial = listing.stopped_at != NULL;
    g_free(listing.stopped_at);
    return g_steal_pointer(&table);
}

static NameTable *get_table(Catalog *catalog, const char *folder, size_t limit, GError **error) {
    Fetch fetch = {.catalog = catalog, .limit = limit};
    return folder_cache_get(catalog->cache, folder, load_folder, &fetch, error);
}

NameTable *catalog_list(Catalog *catalog, const char *folder, GError **error) {
    NameTable *table;
    while ((table = get_table(catalog, folder, 0, error)) && name_table_notes(table)->partial) {
        folder_cache_forget(catalog->cache, folder);
        name_table_unref(table);
    }
    if (table)
        name_table_notes(table)->enumerated = true;
    return table;
}

char *catalog_next_to_list(Catalog *catalog, const char *listed) {
    return sweep_take_next(catalog->sweep, listed);
}

NameTable *catalog_glance(Catalog *catalog, const char *folder) {
    return get_table(catalog, folder, PAGE_KEYS, NULL);
}

static bool ask_store(Store *store, const char *key, Object **found, GError **error) {
    if (store->in_place)
        return store_look(store, key, found, error);
    g_autoptr(Future) stat = store->ops->stat(store, key);
    g_autofree char *folder = g_strconcat(key, "/", NULL);
    FolderState state;
    if (!store_probe_folder(store, folder, &state, error))
        return false;
    if (state == FOLDER_ABSENT)
        return store_stat_finish(stat, found, error);
    *found = object_new(g_steal_pointer(&folder), "", 0, 0);
    return true;
}

bool catalog_find(Catalog *catalog, const char *folder, const char *name, Object **found,
                  GError **error) {
    g_autofree char *key = g_strconcat(folder, name, NULL),
                    *folder_name = g_strconcat(name, "/", NULL);
    for (size_t limit = PAGE_KEYS;;) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(NameTable) table = get_table(catalog, folder, limit, &failure);
        /* A drop folder may let its files be reached, but not listed. */
        if (error_code(failure) == EACCES && catalog->store->in_place)
            return ask_store(catalog->store, key, found, error);
        if (!table)
            return error_copy(error, failure);
        const Row *row = name_table_find(table, folder_name);
        row = row ? row : name_table_find(table, name);
        TableNotes *notes = name_table_notes(table);
        if (row || !notes->partial) {
            *found = row ? row_to_object(row, g_strconcat(folder, row->name, NULL)) : NULL;
            return true;
        }
        size_t rows = name_table_weight(table);
        if (notes->misses++ <= rows / ROWS_PER_MISS)
            return ask_store(catalog->store, key, found, error);
        folder_cache_forget(catalog->cache, folder);
        limit = MAX(rows, PAGE_KEYS) * 8;
    }
}

bool catalog_knows_as_absent(Catalog *catalog, const char *folder) {
    g_autoptr(NameTable) table = folder_cache_peek(catalog->cache, folder);
    const TableNotes *notes = table ? name_table_notes(table) : NULL;
    if (!notes || !notes->enumerated || notes->has_unlisted || catalog->store->real_folders)
        return false;
    g_autoptr(GPtrArray) rows = name_table_range(table, "", 1, true);
    return rows->len == 0;
}

GPtrArray *catalog_following(Catalog *catalog, const char *key, size_t limit) {
    GPtrArray *following = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    g_autofree char *folder = key_parent(key);
    g_autoptr(NameTable) table = *key ? folder_cache_peek(catalog->cache, folder) : NULL;
    g_autoptr(GPtrArray) rows = table ? name_table_range(table, key_name(key), limit, false) : NULL;
    for (unsigned i = 0; rows && i < rows->len; i++) {
        const Row *row = rows->pdata[i];
        if (key_is_folder(row->name) == key_is_folder(key) &&
            !g_str_equal(row->name, key_name(key)))
            g_ptr_array_add(following, row_to_object(row, g_strconcat(folder, row->name, NULL)));
    }
    return following;
}

bool catalog_recall(Catalog *catalog, const Listing *listing, double *expires) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pending, g_strdup(listing->prefix));
    *expires = INFINITY;
    for (size_t room = listing->limit; pending->len > 0;) {
        g_autofree char *prefix = g_ptr_array_steal_index(pending, pending->len - 1);
        g_autofree char *folder = key_folder(prefix);
        g_autoptr(NameTable) table = folder_cache_peek(catalog->cache, folder);
        if (!table || name_table_notes(table)->partial || name_table_weight(table) > room)
            return false;
        room -= name_table_weight(table);
        *expires = MIN(*expires, name_table_notes(table)->expires);
        const char *lead = prefix + strlen(folder);
        g_autoptr(GPtrArray) rows = name_table_range(table, lead, SIZE_MAX, true);
        for (unsigned i = 0; i < rows->len; i++) {
            const Row *row = rows->pdata[i];
            if (!g_str_has_prefix(row->name, lead))
                break;
            g_autoptr(Object) item = row_to_object(row, g_strconcat(folder, row->name, NULL));
            if (key_is_folder(item->key))
                g_ptr_array_add(pending, g_strdup(item->key));
            else
                listing->visit(listing->data, item);
        }
    }
    return true;
}
