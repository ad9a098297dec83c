#include "fs/recent.h"

#include "core/sync.h"

struct Recent {
    double seconds;
    unsigned most;
    pthread_mutex_t lock;
    GHashTable *young, *old; /* hash -> when it expires, in milliseconds */
    double young_since;
};

static size_t milliseconds(double seconds) {
    return (size_t)(seconds * 1000);
}

Recent *recent_new(double seconds, unsigned most) {
    Recent *recent = g_new(Recent, 1);
    *recent = (Recent){.seconds = seconds,
                       .most = most,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .young = g_hash_table_new(NULL, NULL),
                       .old = g_hash_table_new(NULL, NULL),
                       .young_since = clock_now()};
    return recent;
}

void recent_free(Recent *recent) {
    g_hash_table_unref(recent->young);
    g_hash_table_unref(recent->old);
    g_free(recent);
}

void recent_add(Recent *recent, uint64_t hash) {
    LOCKED(&recent->lock);
    double now = clock_now();
    if (g_hash_table_size(recent->young) >= recent->most ||
        now > recent->young_since + recent->seconds) {
        g_hash_table_unref(recent->old);
        recent->old = recent->young;
        recent->young = g_hash_table_new(NULL, NULL);
        recent->young_since = now;
    }
    g_hash_table_insert(recent->young, GSIZE_TO_POINTER(hash),
                        GSIZE_TO_POINTER(milliseconds(now + recent->seconds)));
}

void recent_remove(Recent *recent, uint64_t hash) {
    LOCKED(&recent->lock);
    g_hash_table_remove(recent->young, GSIZE_TO_POINTER(hash));
    g_hash_table_remove(recent->old, GSIZE_TO_POINTER(hash));
}

bool recent_has(Recent *recent, uint64_t hash) {
    LOCKED(&recent->lock);
    void *expires = g_hash_table_lookup(recent->young, GSIZE_TO_POINTER(hash));
    expires = expires ? expires : g_hash_table_lookup(recent->old, GSIZE_TO_POINTER(hash));
    return GPOINTER_TO_SIZE(expires) > milliseconds(clock_now());
}
