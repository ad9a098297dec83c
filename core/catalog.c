#include "core/catalog.h"

#include <math.h>

#include "core/log.h"
#include "core/sync.h"

#define MOST_ROWS 250000
#define PAGE_KEYS 1000
/* A large folder is listed further once single lookups have cost about as many requests. */
#define ROWS_PER_MISS 250
#define SUBFOLDERS_FOR_A_WALK 3
#define LARGEST_WALK_STEP 128000
/* A walk that asks for no listing for this long is over. */
#define WALK_PAUSE_SECONDS 2.0
#define WALK_POLL_SECONDS 0.005

struct Catalog {
    Store *store;
    Lifetime lifetime;
    FolderCache *cache;

    /* Held during a flat listing, as programs that walk in parallel would each start the same. */
    pthread_mutex_t walking;

    pthread_mutex_t lock;
    char *walk_root;
    size_t walk_step;
    double walk_ends;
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
    *catalog = (Catalog){.store = store,
                         .lifetime = lifetime,
                         .cache = folder_cache_new(lifetime, MOST_ROWS, apply_change, NULL),
                         .walking = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    return catalog;
}

void catalog_free(Catalog *catalog) {
    folder_cache_free(catalog->cache);
    g_free(catalog->walk_root);
    g_free(catalog);
}

FolderCache *catalog_cache(Catalog *catalog) {
    return catalog->cache;
}

/* find and du read through a folder; rsync only looks up one subfolder after another. */
static bool is_being_walked(const TableNotes *notes) {
    return notes->enumerated || notes->subfolders_listed >= SUBFOLDERS_FOR_A_WALK;
}

static void count_listing(Catalog *catalog, const char *folder) {
    g_autofree char *parent = key_parent(folder);
    g_autoptr(NameTable) table = *folder ? folder_cache_peek(catalog->cache, parent) : NULL;
    if (table)
        name_table_notes(table)->subfolders_listed++;
}

/* The topmost of the folders above this one that are all being walked, or NULL. */
static char *find_walk_root(Catalog *catalog, const char *folder) {
    char *root = NULL;
    while (*(root ? root : folder)) {
        g_autofree char *parent = key_parent(root ? root : folder);
        g_autoptr(NameTable) table = folder_cache_peek(catalog->cache, parent);
        if (!table || !is_being_walked(name_table_notes(table)) ||
            !catalog->store->ops->lists_flat(catalog->store, parent))
            break;
        g_free(root);
        root = g_steal_pointer(&parent);
    }
    return root;
}

static bool walk_goes_on_locked(const Catalog *catalog, const char *folder) {
    return clock_now() < catalog->walk_ends && g_str_has_prefix(folder, catalog->walk_root) &&
           !g_str_equal(folder, catalog->walk_root);
}

/* If needing this folder looks like a step of a tree walk: its root, and how far to list ahead. */
static char *join_walk(Catalog *catalog, const char *folder, size_t *step) {
    g_autofree char *root = find_walk_root(catalog, folder);
    LOCKED(&catalog->lock);
    if (walk_goes_on_locked(catalog, folder)) {
        catalog->walk_step = MIN(catalog->walk_step * 4, LARGEST_WALK_STEP);
    } else if (root) {
        g_free(catalog->walk_root);
        catalog->walk_root = g_steal_pointer(&root);
        catalog->walk_step = PAGE_KEYS;
    } else {
        return NULL;
    }
    *step = catalog->walk_step;
    return g_strdup(catalog->walk_root);
}

static void prolong_walk(Catalog *catalog) {
    LOCKED(&catalog->lock);
    catalog->walk_ends = clock_now() + WALK_PAUSE_SECONDS;
}

typedef struct {
    size_t root_length;
    GHashTable *tables; /* by folder */
} Tree;

static void add_to_tree(void *data, const Object *item) {
    Tree *tree = data;
    g_autofree char *folder = key_folder(item->key);
    /* Upwards, until a folder that was there already: those above it know of it. */
    for (bool known = false; !known && strlen(folder) > tree->root_length;) {
        NameTable *table = g_hash_table_lookup(tree->tables, folder);
        known = table != NULL;
        if (!known)
            g_hash_table_insert(tree->tables, g_strdup(folder), table = name_table_new());
        apply_change(NULL, table, item->key + strlen(folder), item);
        *(char *)key_name(folder) = '\0';
    }
}

/* Whether a listing that began at `first` showed everything below `folder`. */
static bool covers(const Listing *listing, const char *first, const char *folder) {
    const char *last = listing->stopped_at;
    return strcmp(folder, first) >= 0 &&
           (!last || (strcmp(folder, last) < 0 && !g_str_has_prefix(last, folder)));
}

/* Lists flat from `folder` on, and offers every folder that came whole. Gives this one's table if
 * it did. A failure is left for the plain listing to meet and report. */
static NameTable *list_flat(Catalog *catalog, const char *folder, Load *load) {
    Listing listing = {.recursive = true, .after = folder, .visit = add_to_tree};
    g_autofree char *root = join_walk(catalog, folder, &listing.limit);
    if (!root)
        return NULL;
    g_autoptr(GHashTable) tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)name_table_unref);
    NameTable *first = name_table_new();
    /* The listing starts just after where its marker would be. */
    name_table_notes(first)->has_unlisted = true;
    g_hash_table_insert(tables, g_strdup(folder), first);
    listing.prefix = root;
    listing.data = &(Tree){strlen(root), tables};
    if (!catalog->store->ops->list(catalog->store, &listing, NULL))
        return NULL;

    GHashTableIter each;
    g_hash_table_iter_init(&each, tables);
    for (void *other, *table; g_hash_table_iter_next(&each, &other, &table);)
        if (covers(&listing, folder, other))
            load_offer(load, other, table);
    bool whole = covers(&listing, folder, folder);
    g_free(listing.stopped_at);
    prolong_walk(catalog);
    return whole ? name_table_ref(first) : NULL;
}

static bool is_in_walk(Catalog *catalog, const char *folder) {
    g_autofree char *root = find_walk_root(catalog, folder);
    LOCKED(&catalog->lock);
    return root || walk_goes_on_locked(catalog, folder);
}

static NameTable *list_ahead(Catalog *catalog, const char *folder, Load *load) {
    if (catalog->lifetime.longest < 1 || !is_in_walk(catalog, folder))
        return NULL;
    while (pthread_mutex_trylock(&catalog->walking) != 0)
        if (!future_sleep(WALK_POLL_SECONDS, NULL))
            return NULL;
    NameTable *table = folder_cache_peek(catalog->cache, folder);
    table = table ? table : list_flat(catalog, folder, load);
    pthread_mutex_unlock(&catalog->walking);
    return table;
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
    count_listing(fetch->catalog, folder);
    g_autoptr(NameTable) table = list_ahead(fetch->catalog, folder, load);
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
