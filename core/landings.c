#include "core/landings.h"

#include "core/log.h"

/* Beyond this, listing again is hardly slower than going through the cached tables. */
#define MOST_RECALLED_ROWS 10000
#define MOST_FOLDERS_AHEAD 32

struct Landings {
    Store *store;
    Catalog *catalog;
    const Partitioning *partitioning;
    size_t lookback;
    FolderCache *cache;
};

/* Before the first extension, so that .csv.gz stays whole. A leading dot starts none. */
static size_t stem_length(const char *name) {
    size_t dots = strspn(name, ".");
    return dots + strcspn(name + dots, ".");
}

char *variant_name(const char *name, uint32_t variant) {
    if (variant == 1)
        return g_strdup(name);
    size_t stem = stem_length(name);
    return g_strdup_printf("%.*s~%u%s", (int)stem, name, variant, name + stem);
}

char *variant_lead(const char *name) {
    return g_strdup_printf("%.*s~", (int)stem_length(name), name);
}

char *variant_parse(const char *name, uint32_t *variant) {
    size_t stem = stem_length(name);
    const char *tilde = memrchr(name, '~', stem);
    size_t digits = tilde ? strspn(tilde + 1, "0123456789") : 0;
    bool numbered = digits > 0 && digits < 10 && tilde > name && tilde[1] != '0' &&
                    tilde + 1 + digits == name + stem &&
                    (tilde > name + strspn(name, ".") || !name[stem]);
    *variant = numbered ? (uint32_t)g_ascii_strtoull(tilde + 1, NULL, 10) : 1;
    if (*variant == 1)
        return g_strdup(name);
    return g_strdup_printf("%.*s%s", (int)(tilde - name), name, name + stem);
}

typedef void (*SetRow)(NameTable *table, RowId id, const Object *object);

/* Passes over a path that is not a file directly in a partition. */
static void index_path(const Landings *landings, NameTable *table, const char *path,
                       const Object *object, SetRow set) {
    PartitionMatch match = partitioning_match(landings->partitioning, path);
    const char *name = path + match.length;
    if (match.levels < partitioning_depth(landings->partitioning) || !*name || strchr(name, '/'))
        return;
    g_autofree char *partition = g_strndup(path, match.length);
    uint32_t variant;
    g_autofree char *plain = variant_parse(name, &variant);
    set(table, (RowId){plain, partition, variant}, object);
}

static bool apply_change(void *landings, NameTable *table, const char *path, const Object *object) {
    index_path(landings, table, path, object, name_table_set);
    return true;
}

Landings *landings_new(Store *store, Catalog *catalog, const Partitioning *partitioning,
                       size_t lookback, Lifetime lifetime) {
    Landings *landings = g_new(Landings, 1);
    *landings = (Landings){
        store, catalog, partitioning, lookback,
        folder_cache_new(lifetime, MAX(lookback, 100000) * 5 / 4, apply_change, landings)};
    return landings;
}

void landings_free(Landings *landings) {
    folder_cache_free(landings->cache);
    g_free(landings);
}

FolderCache *landings_cache(Landings *landings) {
    return landings->cache;
}

typedef struct {
    const Landings *landings;
    const char *folder;
    NameTable *table;
    size_t seen;
    GPtrArray *pending; /* prefixes still to be indexed, the newest last */
} Build;

static void index_item(void *data, const Object *item) {
    Build *build = data;
    build->seen++;
    if (build->table)
        index_path(build->landings, build->table, item->key + strlen(build->folder), item,
                   name_table_add);
}

static PartitionMatch match_key(const Build *build, const char *key) {
    return partitioning_match(build->landings->partitioning, key + strlen(build->folder));
}

static void queue_partition(void *data, const Object *item) {
    Build *build = data;
    if (strlen(build->folder) + match_key(build, item->key).length == strlen(item->key) &&
        match_key(build, item->key).levels > 0)
        g_ptr_array_add(build->pending, g_strdup(item->key));
}

static int compare_prefixes(const void *a, const void *b, void *build) {
    int64_t first = match_key(build, *(char *const *)a).rank;
    int64_t second = match_key(build, *(char *const *)b).rank;
    return (first > second) - (first < second);
}

static bool queue_partitions_below(Build *build, const char *prefix, GError **error) {
    Store *store = build->landings->store;
    /* `after` keeps a folder's own marker from queueing it again. */
    Listing listing = {.prefix = prefix, .after = prefix, .visit = queue_partition, .data = build};
    if (!store->ops->list(store, &listing, error))
        return false;
    g_ptr_array_sort_with_data(build->pending, compare_prefixes, build);
    return true;
}

/* Lists everything below a prefix, unless that is more than `limit`. */
static bool index_prefix(Build *build, const char *prefix, size_t limit, bool *whole,
                         GError **error) {
    Store *store = build->landings->store;
    Listing listing = {
        .prefix = prefix, .recursive = true, .limit = limit, .visit = index_item, .data = build};
    bool listed = store->ops->list(store, &listing, error);
    *whole = !listing.stopped_at;
    g_free(listing.stopped_at);
    return listed;
}

/* Stores list oldest first, so the newest objects of a folder that is too large are found by
 * going down its partitions from the last, and counting each before it is taken. */
static bool index_newest_first(Build *build, const char *lead, GError **error) {
    const Landings *landings = build->landings;
    g_autoptr(GPtrArray) pending = build->pending = g_ptr_array_new_with_free_func(g_free);
    if (!queue_partitions_below(build, lead, error))
        return false;
    while (pending->len > 0 && build->seen < landings->lookback) {
        g_autofree char *prefix = g_ptr_array_steal_index(pending, pending->len - 1);
        bool fits = match_key(build, prefix).levels == partitioning_depth(landings->partitioning);
        Build count = {.landings = landings};
        if (!fits && !index_prefix(&count, prefix, landings->lookback - build->seen, &fits, error))
            return false;
        if (fits ? !index_prefix(build, prefix, 0, &fits, error)
                 : !queue_partitions_below(build, prefix, error))
            return false;
    }
    if (pending->len > 0)
        log_warning("short names in '/%s' reach back over its newest %zu objects only, so older "
                    "files would be copied again; raise --lookback",
                    build->folder, build->seen);
    return true;
}

/* What the names of a folder's topmost partitions start with, as a key. */
static char *top_prefix(const Landings *landings, const char *folder) {
    const char *literal = partitioning_lead(landings->partitioning);
    return g_strdup_printf("%s%.*s", folder, (int)strcspn(literal, "/"), literal);
}

/* The index from the catalog's listings, if a walk has left all that it needs there. */
static NameTable *recall_index(const Landings *landings, const char *folder) {
    g_autofree char *top = top_prefix(landings, folder);
    g_autoptr(NameTable) table = name_table_new();
    Build build = {.landings = landings, .folder = folder, .table = table};
    Listing listing = {.prefix = top,
                       .limit = MIN(landings->lookback, MOST_RECALLED_ROWS),
                       .visit = index_item,
                       .data = &build};
    double expires;
    if (!catalog_recall(landings->catalog, &listing, &expires))
        return NULL;
    name_table_notes(table)->expires = expires;
    return g_steal_pointer(&table);
}

static NameTable *load_index(void *data, const char *folder, Load *load, GError **error) {
    const Landings *landings = data;
    const char *literal = partitioning_lead(landings->partitioning);
    g_autofree char *lead = g_strconcat(folder, literal, NULL);
    g_autoptr(NameTable) table = recall_index(landings, folder);
    if (table)
        return g_steal_pointer(&table);
    table = name_table_new();
    Build build = {.landings = landings, .folder = folder, .table = table};
    bool whole = false;
    /* With no text to tell them by, a flat listing would take in every other subfolder too. */
    if (*literal && !index_prefix(&build, lead, landings->lookback + 1, &whole, error))
        return NULL;
    if (whole)
        return g_steal_pointer(&table);

    name_table_unref(table);
    table = name_table_new();
    build = (Build){.landings = landings, .folder = folder, .table = table};
    g_autofree char *top = top_prefix(landings, folder);
    return index_newest_first(&build, top, error) ? g_steal_pointer(&table) : NULL;
}

typedef struct {
    int64_t rank;
    uint32_t variant;
} Age;

static bool is_older(Age a, Age b) {
    return a.rank != b.rank ? a.rank < b.rank : a.variant < b.variant;
}

/* The row's variant of `name`. A name that looks like a variant itself is that of a row filed
 * under its plain form. */
static uint32_t variant_of(const Row *row, const char *name) {
    return g_str_equal(row->name, name) ? row->variant : 1;
}

static Object *find_in(const Landings *landings, NameTable *table, const char *folder,
                       const char *name, const char *partition, Age before) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    uint32_t own_variant;
    g_autofree char *plain = variant_parse(name, &own_variant);
    name_table_collect(table, name, rows);
    if (own_variant > 1)
        name_table_collect(table, plain, rows);

    const Row *best = NULL;
    Age best_age = {0};
    for (unsigned i = 0; i < rows->len; i++) {
        const Row *row = rows->pdata[i];
        if ((partition && !g_str_equal(row->partition, partition)) ||
            (!g_str_equal(row->name, name) && row->variant != own_variant))
            continue;
        Age age = {partitioning_match(landings->partitioning, row->partition).rank,
                   variant_of(row, name)};
        if (is_older(age, before) && (!best || is_older(best_age, age))) {
            best = row;
            best_age = age;
        }
    }
    if (!best)
        return NULL;
    g_autofree char *stored_name = variant_name(best->name, best->variant);
    return row_to_object(best, g_strconcat(folder, best->partition, stored_name, NULL));
}

static const Age newest_possible = {INT64_MAX, 0};

bool landings_find(Landings *landings, const char *folder, const char *name, const char *partition,
                   const char *before, Object **found, GError **error) {
    g_autoptr(NameTable) table =
        folder_cache_get(landings->cache, folder, load_index, landings, error);
    if (!table)
        return false;
    Age limit = newest_possible;
    if (before) {
        limit = (Age){partitioning_match(landings->partitioning, before + strlen(folder)).rank, 1};
        if (!g_str_equal(key_name(before), name))
            g_free(variant_parse(key_name(before), &limit.variant));
    }
    *found = find_in(landings, table, folder, name, partition, limit);
    return true;
}

static void add_following(Landings *landings, const char *folder, const char *name, size_t limit,
                          GPtrArray *objects) {
    g_autoptr(NameTable) table = folder_cache_peek(landings->cache, folder);
    table = table ? table : recall_index(landings, folder);
    g_autoptr(GPtrArray) rows =
        table ? name_table_range(table, name, limit - objects->len, false) : NULL;
    for (unsigned i = 0; rows && i < rows->len; i++) {
        const Row *row = rows->pdata[i];
        Object *object = find_in(landings, table, folder, row->name, NULL, newest_possible);
        if (object)
            g_ptr_array_add(objects, object);
    }
}

GPtrArray *landings_following(Landings *landings, const char *folder, const char *name,
                              size_t limit) {
    GPtrArray *objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    add_following(landings, folder, name, limit, objects);
    g_autoptr(GPtrArray) siblings =
        catalog_following(landings->catalog, folder, MOST_FOLDERS_AHEAD);
    for (unsigned i = 0; i < siblings->len && objects->len < limit; i++)
        add_following(landings, ((Object *)siblings->pdata[i])->key, "", limit, objects);
    return objects;
}

bool landing_was_written_as(const Object *object, const char *name) {
    uint32_t variant;
    g_autofree char *plain = variant_parse(key_name(object->key), &variant);
    bool is_copy = variant > 1 && g_strcmp0(object->given_name, plain) == 0;
    return g_str_equal(is_copy ? plain : key_name(object->key), name);
}
