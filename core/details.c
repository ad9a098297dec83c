#include "core/details.h"

#include "core/sync.h"

#define GENERATION_ENTRIES 8192
#define SMALLEST_WINDOW 8
#define LARGEST_WINDOW 256
#define SCAN_PAUSE_SECONDS 1.0

typedef struct {
    char *version; /* as listed; the stat may find another */
    Future *stat;
    double expires;
    bool used;
} Entry;

struct Details {
    Store *store;
    double lifetime;

    pthread_mutex_t lock;
    GHashTable *young, *old; /* by key; when the young one is full, the old one goes */
    size_t window;
    unsigned uses;
    double scan_ends;
};

static void entry_free(void *data) {
    Entry *entry = data;
    future_unref(entry->stat);
    g_free(entry->version);
    g_free(entry);
}

static GHashTable *generation_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
}

Details *details_new(Store *store, double lifetime) {
    Details *details = g_new(Details, 1);
    *details = (Details){.store = store,
                         .lifetime = lifetime,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .young = generation_new(),
                         .old = generation_new()};
    return details;
}

void details_free(Details *details) {
    g_hash_table_unref(details->young);
    g_hash_table_unref(details->old);
    g_free(details);
}

static Entry *find_locked(Details *details, const Object *listed) {
    Entry *entry = g_hash_table_lookup(details->young, listed->key);
    entry = entry ? entry : g_hash_table_lookup(details->old, listed->key);
    bool usable = entry && g_str_equal(entry->version, listed->version) &&
                  clock_now() < entry->expires &&
                  (!future_is_done(entry->stat) || future_wait(entry->stat, NULL));
    return usable ? entry : NULL;
}

static Entry *add_locked(Details *details, const Object *object, Future *stat) {
    if (g_hash_table_size(details->young) >= GENERATION_ENTRIES) {
        g_hash_table_unref(details->old);
        details->old = details->young;
        details->young = generation_new();
    }
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){g_strdup(object->version), stat, clock_now() + details->lifetime, false};
    g_hash_table_insert(details->young, g_strdup(object->key), entry);
    return entry;
}

static Entry *fetch_locked(Details *details, const Object *listed) {
    return add_locked(details, listed, details->store->ops->stat(details->store, listed->key));
}

/* The window grows while fetching ahead pays, and shrinks while it does not. */
static size_t steer_window_locked(Details *details, bool was_fetched_ahead) {
    bool scanning = clock_now() < details->scan_ends && details->lifetime >= SCAN_PAUSE_SECONDS;
    details->scan_ends = clock_now() + SCAN_PAUSE_SECONDS;
    size_t wanted = was_fetched_ahead ? details->window * 2 : details->window / 2;
    size_t before = details->window;
    details->window = scanning ? CLAMP(wanted, SMALLEST_WINDOW, LARGEST_WINDOW) : 0;
    /* A full window needs topping up only now and then. */
    return details->window != before || !was_fetched_ahead || ++details->uses % 16 == 0
               ? details->window
               : 0;
}

Future *details_get(Details *details, const Object *listed, size_t *ahead) {
    LOCKED(&details->lock);
    Entry *entry = find_locked(details, listed);
    *ahead = entry && entry->used ? 0 : steer_window_locked(details, entry != NULL);
    entry = entry ? entry : fetch_locked(details, listed);
    entry->used = true;
    return future_ref(entry->stat);
}

void details_prefetch(Details *details, const GPtrArray *listed) {
    LOCKED(&details->lock);
    for (unsigned i = 0; i < listed->len; i++)
        if (!find_locked(details, listed->pdata[i]))
            fetch_locked(details, listed->pdata[i]);
}

void details_note(Details *details, const char *key, Object *object) {
    LOCKED(&details->lock);
    g_hash_table_remove(details->young, key);
    g_hash_table_remove(details->old, key);
    if (object)
        add_locked(details, object,
                   future_new_finished(object_ref(object), (GDestroyNotify)object_unref, NULL))
            ->used = true;
}
