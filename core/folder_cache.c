#include "core/folder_cache.h"

#include <math.h>

#include "core/future.h"
#include "core/sync.h"

/* An adaptive lifetime spends about a hundredth of the time on fetching again. */
#define LIFETIME_PER_COST 100
#define SHORTEST_LIFETIME 1.0
/* What an empty table counts as, in rows. */
#define TABLE_OVERHEAD 6

typedef struct {
    GList link; /* in `by_use` */
    char *folder;
    NameTable *table;
    size_t weight;
} Slot;

typedef struct {
    char *key;
    Object *object;
} Change;

struct Load {
    FolderCache *cache;
    double started;
    GArray *changes; /* made since it started, so perhaps missing from what it lists */
    Future *result;
};

struct FolderCache {
    Lifetime lifetime;
    size_t most_rows;
    ApplyChange apply;
    void *owner;

    pthread_mutex_t lock;
    GHashTable *slots; /* by folder */
    GQueue by_use;     /* least recent first */
    size_t weight;
    GHashTable *loads; /* by folder */
};

static void drop_locked(FolderCache *cache, Slot *slot) {
    if (!slot)
        return;
    g_hash_table_remove(cache->slots, slot->folder);
    g_queue_unlink(&cache->by_use, &slot->link);
    cache->weight -= slot->weight;
    name_table_unref(slot->table);
    g_free(slot->folder);
    g_free(slot);
}

FolderCache *folder_cache_new(Lifetime lifetime, size_t most_rows, ApplyChange apply, void *owner) {
    FolderCache *cache = g_new(FolderCache, 1);
    *cache = (FolderCache){.lifetime = lifetime,
                           .most_rows = most_rows,
                           .apply = apply,
                           .owner = owner,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .slots = g_hash_table_new(g_str_hash, g_str_equal),
                           .loads = g_hash_table_new(g_str_hash, g_str_equal)};
    return cache;
}

void folder_cache_free(FolderCache *cache) {
    while (cache->by_use.length > 0)
        drop_locked(cache, g_queue_peek_head(&cache->by_use));
    g_hash_table_unref(cache->slots);
    g_hash_table_unref(cache->loads);
    g_free(cache);
}

static void weigh_locked(FolderCache *cache, Slot *slot) {
    cache->weight -= slot->weight;
    slot->weight = name_table_weight(slot->table) + TABLE_OVERHEAD;
    cache->weight += slot->weight;
}

static void install_locked(FolderCache *cache, const char *folder, NameTable *table, double cost) {
    double lifetime = cache->lifetime.longest;
    if (cache->lifetime.adaptive)
        lifetime = MIN(lifetime, MAX(SHORTEST_LIFETIME, cost * LIFETIME_PER_COST));
    TableNotes *notes = name_table_notes(table);
    if (notes->expires == 0)
        notes->expires = clock_now() + lifetime;
    drop_locked(cache, g_hash_table_lookup(cache->slots, folder));
    /* The newcomer is not counted yet, so one folder larger than the limit still fits. */
    while (cache->weight > cache->most_rows && cache->by_use.length > 1)
        drop_locked(cache, g_queue_peek_head(&cache->by_use));
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){.link.data = slot, .folder = g_strdup(folder), .table = name_table_ref(table)};
    g_hash_table_insert(cache->slots, slot->folder, slot);
    g_queue_push_tail_link(&cache->by_use, &slot->link);
    weigh_locked(cache, slot);
}

static void offer_locked(Load *load, const char *folder, NameTable *table) {
    FolderCache *cache = load->cache;
    for (unsigned i = 0; i < load->changes->len; i++) {
        const Change *change = &g_array_index(load->changes, Change, i);
        if (g_str_has_prefix(change->key, folder) &&
            !cache->apply(cache->owner, table, change->key + strlen(folder), change->object))
            return;
    }
    install_locked(cache, folder, table, clock_now() - load->started);
}

void load_offer(Load *load, const char *folder, NameTable *table) {
    LOCKED(&load->cache->lock);
    offer_locked(load, folder, table);
}

static NameTable *peek_locked(FolderCache *cache, const char *folder) {
    Slot *slot = g_hash_table_lookup(cache->slots, folder);
    if (!slot)
        return NULL;
    if (name_table_notes(slot->table)->expires <= clock_now()) {
        drop_locked(cache, slot);
        return NULL;
    }
    g_queue_unlink(&cache->by_use, &slot->link);
    g_queue_push_tail_link(&cache->by_use, &slot->link);
    return name_table_ref(slot->table);
}

NameTable *folder_cache_peek(FolderCache *cache, const char *folder) {
    LOCKED(&cache->lock);
    return peek_locked(cache, folder);
}

static void change_clear(void *data) {
    Change *change = data;
    g_free(change->key);
    object_assign(&change->object, NULL);
}

/* Gives the future of the folder's table. If `ours` is then set up, finishing it is our job. */
static Future *find_or_begin(FolderCache *cache, const char *folder, Load *ours) {
    LOCKED(&cache->lock);
    NameTable *table = peek_locked(cache, folder);
    if (table)
        return future_new_finished(table, (GDestroyNotify)name_table_unref, NULL);
    const Load *running = g_hash_table_lookup(cache->loads, folder);
    if (running)
        return future_ref(running->result);
    *ours = (Load){cache, clock_now(), g_array_new(false, false, sizeof(Change)), future_new()};
    g_array_set_clear_func(ours->changes, change_clear);
    g_hash_table_insert(cache->loads, (char *)folder, ours);
    return ours->result;
}

static void run_load(Load *load, const char *folder, LoadTable load_table, void *data) {
    GError *error = NULL;
    NameTable *table = load_table(data, folder, load, &error);
    LOCKED(&load->cache->lock);
    if (table)
        offer_locked(load, folder, table);
    g_hash_table_remove(load->cache->loads, folder);
    g_array_unref(load->changes);
    future_finish(load->result, table, (GDestroyNotify)name_table_unref, error);
}

NameTable *folder_cache_get(FolderCache *cache, const char *folder, LoadTable load, void *data,
                            GError **error) {
    for (;;) {
        Load ours = {0};
        g_autoptr(Future) result = find_or_begin(cache, folder, &ours);
        if (ours.cache)
            run_load(&ours, folder, load, data);
        g_autoptr(GError) failure = NULL;
        NameTable *table = future_get(result, &failure);
        if (table)
            return name_table_ref(table);
        bool loader_gave_up = !ours.cache && future_is_done(result) && error_code(failure) == EINTR;
        if (!loader_gave_up) {
            error_copy(error, failure);
            return NULL;
        }
    }
}

void folder_cache_note(FolderCache *cache, const char *key, Object *object) {
    LOCKED(&cache->lock);
    GHashTableIter loads;
    g_hash_table_iter_init(&loads, cache->loads);
    for (void *load; g_hash_table_iter_next(&loads, NULL, &load);) {
        Change change = {g_strdup(key), object ? object_ref(object) : NULL};
        g_array_append_val(((Load *)load)->changes, change);
    }
    for (const char *path = key;; path = strchr(path, '/') + 1) {
        g_autofree char *folder = g_strndup(key, (size_t)(path - key));
        Slot *slot = g_hash_table_lookup(cache->slots, folder);
        if (slot && cache->apply(cache->owner, slot->table, path, object))
            weigh_locked(cache, slot);
        else
            drop_locked(cache, slot);
        if (!strchr(path, '/'))
            return;
    }
}

void folder_cache_note_empty(FolderCache *cache, const char *folder) {
    g_autoptr(NameTable) table = name_table_new();
    LOCKED(&cache->lock);
    install_locked(cache, folder, table, 0);
}

void folder_cache_forget(FolderCache *cache, const char *folder) {
    LOCKED(&cache->lock);
    drop_locked(cache, g_hash_table_lookup(cache->slots, folder));
}

/* Drops the tables at or below `folder` that expire by then. */
static void drop_matching(FolderCache *cache, const char *folder, double time) {
    LOCKED(&cache->lock);
    for (GList *link = cache->by_use.head, *next; link; link = next) {
        next = link->next;
        Slot *slot = link->data;
        if (name_table_notes(slot->table)->expires <= time &&
            g_str_has_prefix(slot->folder, folder))
            drop_locked(cache, slot);
    }
}

void folder_cache_forget_below(FolderCache *cache, const char *folder) {
    drop_matching(cache, folder, INFINITY);
}

void folder_cache_drop_expired(FolderCache *cache) {
    drop_matching(cache, "", clock_now());
}
