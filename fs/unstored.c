#include "fs/unstored.h"

#include "core/sync.h"

#define MOST_KEPT 100000
/* The report travels in an extended attribute. */
#define LONGEST_REPORT 16000

struct Unstored {
    pthread_mutex_t lock;
    GHashTable *causes; /* by path */
    size_t unnamed;
};

Unstored *unstored_new(void) {
    Unstored *unstored = g_new(Unstored, 1);
    *unstored = (Unstored){PTHREAD_MUTEX_INITIALIZER,
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), 0};
    return unstored;
}

void unstored_free(Unstored *unstored) {
    g_hash_table_unref(unstored->causes);
    g_free(unstored);
}

void unstored_add(Unstored *unstored, const char *path, const GError *cause) {
    LOCKED(&unstored->lock);
    if (g_hash_table_size(unstored->causes) < MOST_KEPT)
        g_hash_table_insert(unstored->causes, g_strdup(path), g_strdup(cause->message));
    else
        unstored->unnamed++;
}

void unstored_remove(Unstored *unstored, const char *path) {
    LOCKED(&unstored->lock);
    g_hash_table_remove(unstored->causes, path);
}

uint64_t unstored_count(Unstored *unstored) {
    LOCKED(&unstored->lock);
    return g_hash_table_size(unstored->causes) + unstored->unnamed;
}

void unstored_report(Unstored *unstored, const char *source, GString *report) {
    LOCKED(&unstored->lock);
    size_t more = unstored->unnamed;
    GHashTableIter each;
    g_hash_table_iter_init(&each, unstored->causes);
    for (void *cause; g_hash_table_iter_next(&each, NULL, &cause);)
        if (report->len < LONGEST_REPORT)
            g_string_append_printf(report, "%s%s%s\n", source ? source : "", source ? ": " : "",
                                   (char *)cause);
        else
            more++;
    if (more > 0)
        g_string_append_printf(report, "%zu more files were not stored; see the log\n", more);
}
