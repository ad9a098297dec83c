#include "tools/ingest/scan.h"

#include <sys/stat.h>

#include "core/walk.h"

typedef struct {
    const Job *job;
    char *processed; /* its key, if it lies in the source */
    GPtrArray *arrivals;
    GHashTable *seen;    /* keys, as a listing may repeat one */
    GHashTable *markers; /* by the key of the file that each is for */
    GError *failure;
} Scan;

/* By real paths, or a link would have us ingest it again. */
static bool locate_processed(Scan *scan, GError **error) {
    Store *store = scan->job->from.store;
    g_autoptr(GError) failure = NULL;
    g_autofree char *root = store->ops->real_path(store, "", error);
    g_autofree char *folder =
        root ? store->ops->real_path(store, scan->job->processed, &failure) : NULL;
    if (!root || (failure && error_code(failure) == EIO && !error_copy(error, failure)))
        return false;
    if (!folder && g_path_is_absolute(scan->job->processed))
        folder = g_strdup(scan->job->processed);
    if (folder && key_covers(folder, root))
        return error_set(error, EINVAL, "--processed must not be the source, or a folder above it");
    if (folder && key_covers(root, folder))
        scan->processed = g_strdup(folder + strlen(root));
    return true;
}

/* In any case of letters, as some servers make no difference. */
static bool is_ours(const Scan *scan, const char *folder) {
    const char *const ours[] = {"processed/", BOOKKEEPING_FOLDER, scan->job->processed,
                                scan->processed};
    for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
        if (ours[i] && g_ascii_strcasecmp(folder, ours[i]) == 0)
            return true;
    return false;
}

static bool is_in_shard(const Job *job, const char *path) {
    /* A CRC alone is too regular over names that count up. */
    return (key_hash(path) * UINT64_C(0x9e3779b97f4a7c15) >> 32) % job->shards == job->shard;
}

static char *delivered_path(const char *key) {
    const char *name = key_name(key);
    size_t skipped = g_str_has_prefix(name, SET_ASIDE_PREFIX) ? strlen(SET_ASIDE_PREFIX) : 0;
    if (!key_segment_is_usable(name + skipped, strlen(name + skipped)))
        skipped = 0;
    return g_strdup_printf("%.*s%s", (int)(name - key), key, name + skipped);
}

static bool take_item(void *data, const Object *item, bool is_empty_folder) {
    Scan *scan = data;
    const Job *job = scan->job;
    const char *marker = job->options->marker, *name = key_name(item->key);
    bool is_link = S_ISLNK(item->mode) || item->is_linked;
    if (is_empty_folder || !g_hash_table_add(scan->seen, g_strdup(item->key)))
        return false;
    g_autofree char *as_folder = g_strconcat(item->key, key_is_folder(item->key) ? "" : "/", NULL);
    if ((key_is_folder(item->key) || is_link) && (is_ours(scan, as_folder) || *name == '.'))
        return false;
    if (key_is_folder(item->key) && !is_link)
        return !key_is_temporary(item->key);
    if (marker && g_str_has_suffix(name, marker)) {
        g_hash_table_insert(scan->markers, g_strndup(item->key, strlen(item->key) - strlen(marker)),
                            object_copy(item));
        return false;
    }
    g_autofree char *path = delivered_path(item->key);
    if (!is_in_shard(job, path) || (job->match && !g_regex_match(job->match, path, 0, NULL)))
        return false;
    Arrival *arrival = arrival_new(item, path);
    if (is_link || (item->mode && !S_ISREG(item->mode)))
        arrival_decide(arrival, OUTCOME_LEFT, "not a plain file");
    else if (key_is_temporary(path))
        arrival_decide(arrival, OUTCOME_LEFT, "a temporary or hidden name");
    g_ptr_array_add(scan->arrivals, arrival);
    return false;
}

static void take_failure(void *data, const char *folder, const GError *cause) {
    Scan *scan = data;
    if (!*folder) {
        scan->failure = g_error_copy(cause);
        return;
    }
    g_autoptr(Object) unlisted = object_new(g_strdup(folder), "", 0, 0);
    Arrival *arrival = arrival_new(unlisted, folder);
    arrival_decide(arrival, OUTCOME_FAILED, cause->message);
    g_ptr_array_add(scan->arrivals, arrival);
}

static void pair_with_marker(void *item, void *data) {
    Arrival *arrival = item;
    const Scan *scan = data;
    if (arrival->decided || !g_str_equal(arrival->listed->key, arrival->path))
        return;
    Object *marker = g_hash_table_lookup(scan->markers, arrival->path);
    /* An older one is about the file that was there before. */
    if (marker && (double)(arrival->listed->modified - marker->modified) / NANOS_PER_SECOND >
                      scan->job->settle)
        marker = NULL;
    object_assign(&arrival->marker, marker);
    arrival->lacks_marker = !marker;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp((*(Arrival *const *)a)->path, (*(Arrival *const *)b)->path);
}

GPtrArray *scan_source(const Job *job, GError **error) {
    g_autoptr(GPtrArray) arrivals = g_ptr_array_new_with_free_func((GDestroyNotify)arrival_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) markers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)object_unref);
    Scan scan = {job, NULL, arrivals, seen, markers};
    if (locate_processed(&scan, &scan.failure))
        walk_tree(job->from.store, "", &(Walker){take_item, take_failure, &scan});
    g_free(scan.processed);
    if (scan.failure) {
        g_propagate_prefixed_error(error, scan.failure, "cannot list the source: ");
        return NULL;
    }
    if (job->options->marker)
        g_ptr_array_foreach(arrivals, pair_with_marker, &scan);
    g_ptr_array_sort(arrivals, compare_paths);
    return g_steal_pointer(&arrivals);
}
