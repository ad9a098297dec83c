#include "core/sweep.h"

#include "core/sync.h"

#define SUBFOLDERS_FOR_A_WALK 3
#define FIRST_WALK_STEP 1000
#define LARGEST_WALK_STEP 128000
/* A walk that asks for no listing for this long is over. */
#define WALK_PAUSE_SECONDS 2.0
#define WALK_POLL_SECONDS 0.005
/* More than anybody reads by hand, since a bucket bills each page. */
#define READS_BEFORE_GOING_ON 32

struct Sweep {
    Store *store;
    FolderCache *cache;
    ApplyChange apply;

    /* Held during a flat listing, as programs that walk in parallel would each start the same. */
    pthread_mutex_t walking;

    pthread_mutex_t lock;
    char *root;
    size_t step;
    double ends;
    char *first, *next; /* of the last flat listing: where it began, and what it left unfinished */
    unsigned reads;     /* of folders that it gave */
};

Sweep *sweep_new(Store *store, FolderCache *cache, ApplyChange apply) {
    return g_memdup2(
        &(Sweep){store, cache, apply, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER},
        sizeof(Sweep));
}

void sweep_free(Sweep *sweep) {
    g_free(sweep->root);
    g_free(sweep->first);
    g_free(sweep->next);
    g_free(sweep);
}

/* find and du read through a folder; rsync only looks up one subfolder after another. */
static bool is_being_walked(const TableNotes *notes) {
    return notes->enumerated || notes->subfolders_listed >= SUBFOLDERS_FOR_A_WALK;
}

static void count_listing(Sweep *sweep, const char *folder) {
    g_autofree char *parent = key_parent(folder);
    g_autoptr(NameTable) table = *folder ? folder_cache_peek(sweep->cache, parent) : NULL;
    if (table)
        name_table_notes(table)->subfolders_listed++;
}

/* The topmost of the folders above this one that are all being walked, or NULL. */
static char *find_walk_root(Sweep *sweep, const char *folder) {
    char *root = NULL;
    while (*(root ? root : folder)) {
        g_autofree char *parent = key_parent(root ? root : folder);
        g_autoptr(NameTable) table = folder_cache_peek(sweep->cache, parent);
        if (!table || !is_being_walked(name_table_notes(table)) ||
            !sweep->store->ops->lists_flat(sweep->store, parent))
            break;
        g_free(root);
        root = g_steal_pointer(&parent);
    }
    return root;
}

static bool walk_goes_on_locked(const Sweep *sweep, const char *folder) {
    return clock_now() < sweep->ends && g_str_has_prefix(folder, sweep->root) &&
           !g_str_equal(folder, sweep->root);
}

/* If needing this folder looks like a step of a tree walk: its root, and how far to list ahead. */
static char *join_walk(Sweep *sweep, const char *folder, size_t *step) {
    g_autofree char *root = find_walk_root(sweep, folder);
    LOCKED(&sweep->lock);
    if (walk_goes_on_locked(sweep, folder)) {
        /* Back there a table has expired, but most of those after it are still good. */
        bool turns_back = strcmp(folder, sweep->first) < 0;
        sweep->step = turns_back ? FIRST_WALK_STEP : MIN(sweep->step * 4, LARGEST_WALK_STEP);
    } else if (root) {
        g_free(sweep->root);
        sweep->root = g_steal_pointer(&root);
        sweep->step = FIRST_WALK_STEP;
    } else {
        return NULL;
    }
    *step = sweep->step;
    return g_strdup(sweep->root);
}

/* The topmost folder that a listing from `first` entered and did not finish, or NULL. */
static char *left_unfinished(const char *first, const char *last) {
    size_t shared = 0;
    while (last && first[shared] && first[shared] == last[shared])
        shared++;
    const char *end = last ? strchr(last + shared, '/') : NULL;
    return end ? g_strndup(last, (size_t)(end + 1 - last)) : NULL;
}

static void prolong_walk(Sweep *sweep, const char *first, const char *last) {
    LOCKED(&sweep->lock);
    sweep->ends = clock_now() + WALK_PAUSE_SECONDS;
    g_free(sweep->first);
    g_free(sweep->next);
    sweep->first = g_strdup(first);
    sweep->next = left_unfinished(first, last);
    sweep->reads = 0;
}

typedef struct {
    ApplyChange apply;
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
        tree->apply(NULL, table, item->key + strlen(folder), item);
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
static NameTable *list_flat(Sweep *sweep, const char *folder, Load *load) {
    Listing listing = {.recursive = true, .after = folder, .visit = add_to_tree};
    g_autofree char *root = join_walk(sweep, folder, &listing.limit);
    if (!root)
        return NULL;
    g_autoptr(GHashTable) tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)name_table_unref);
    NameTable *first = name_table_new();
    /* The listing starts just after where its marker would be. */
    name_table_notes(first)->has_unlisted = true;
    g_hash_table_insert(tables, g_strdup(folder), first);
    listing.prefix = root;
    listing.data = &(Tree){sweep->apply, strlen(root), tables};
    if (!sweep->store->ops->list(sweep->store, &listing, NULL))
        return NULL;

    GHashTableIter each;
    g_hash_table_iter_init(&each, tables);
    for (void *other, *table; g_hash_table_iter_next(&each, &other, &table);)
        if (covers(&listing, folder, other))
            load_offer(load, other, table);
    bool whole = covers(&listing, folder, folder);
    prolong_walk(sweep, folder, listing.stopped_at);
    g_free(listing.stopped_at);
    return whole ? name_table_ref(first) : NULL;
}

static bool is_in_walk(Sweep *sweep, const char *folder) {
    g_autofree char *root = find_walk_root(sweep, folder);
    LOCKED(&sweep->lock);
    return root || walk_goes_on_locked(sweep, folder);
}

NameTable *sweep_load(Sweep *sweep, const char *folder, Load *load) {
    count_listing(sweep, folder);
    if (!is_in_walk(sweep, folder))
        return NULL;
    while (pthread_mutex_trylock(&sweep->walking) != 0)
        if (!future_sleep(WALK_POLL_SECONDS, NULL))
            return NULL;
    NameTable *table = folder_cache_peek(sweep->cache, folder);
    table = table ? table : list_flat(sweep, folder, load);
    pthread_mutex_unlock(&sweep->walking);
    return table;
}

char *sweep_take_next(Sweep *sweep, const char *listed) {
    LOCKED(&sweep->lock);
    bool is_given =
        sweep->next && strcmp(listed, sweep->first) >= 0 && strcmp(listed, sweep->next) < 0;
    return is_given && ++sweep->reads >= READS_BEFORE_GOING_ON ? g_steal_pointer(&sweep->next)
                                                               : NULL;
}
