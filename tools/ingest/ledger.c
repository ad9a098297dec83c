#include "tools/ingest/ledger.h"

/* Others may have landed the name since, but hardly more often than this. */
#define MOST_LANDINGS 64
/* Each of the same size costs a request. Past the newest few, one that was stored long before the
 * file was made is taken for another. */
#define ALWAYS_ASKED 8
#define CLOCK_ERROR (2 * 86400 * NANOS_PER_SECOND)

bool ledger_has_time(const Object *suspect, const Object *file) {
    int64_t ours = file->modified, theirs = object_mtime(suspect);
    /* One may have come by way of SFTP, which knows only seconds. */
    if (ours % NANOS_PER_SECOND == 0 || theirs % NANOS_PER_SECOND == 0)
        return time_to_timespec(ours).tv_sec == time_to_timespec(theirs).tv_sec;
    return ours == theirs;
}

/* A plain cp into a mount stores no time. */
static bool is_suspect(const Object *landing, const Object *file) {
    return landing->size == file->size &&
           (ledger_has_time(landing, file) ||
            (landing->given_mtime == NO_TIME &&
             landing->modified >= file->modified + NANOS_PER_SECOND));
}

/* The object at the path itself, or at its variant. */
static bool find_exact(Lake *lake, const char *path, uint32_t variant, Object **found,
                       GError **error) {
    g_autofree char *folder = key_parent(path), *name = variant_name(key_name(path), variant);
    return catalog_find(lake->catalog, folder, name, found, error);
}

/* The highest that there is, by the listing: earlier ones may have been taken away. */
static bool count_exact(Lake *lake, const char *path, uint32_t *count, GError **error) {
    const char *name = key_name(path);
    g_autofree char *folder = key_parent(path);
    g_autoptr(NameTable) table = catalog_list(lake->catalog, folder, error);
    if (!table)
        return false;
    *count = name_table_find(table, name) != NULL;

    g_autofree char *lead = variant_lead(name);
    for (size_t limit = 4;; limit *= 4) {
        g_autoptr(GPtrArray) rows = name_table_range(table, lead, limit, false);
        unsigned i = 0;
        for (; i < rows->len && g_str_has_prefix(((Row *)rows->pdata[i])->name, lead); i++) {
            uint32_t variant;
            g_autofree char *plain = variant_parse(((Row *)rows->pdata[i])->name, &variant);
            *count = g_str_equal(plain, name) ? MAX(*count, variant) : *count;
        }
        if (i < limit)
            return true;
    }
}

bool ledger_place(Lake *lake, const char *path, Place *place, GError **error) {
    g_autofree char *folder = key_parent(path);
    if (lake_lands_in(lake, folder)) {
        *place =
            (Place){g_strdup(path), partitioning_format(lake->config.partitioning, time_now())};
        return true;
    }
    uint32_t taken;
    if (!count_exact(lake, path, &taken, error))
        return false;
    g_autofree char *name = variant_name(key_name(path), taken + 1);
    *place = (Place){g_strconcat(folder, name, NULL)};
    return true;
}

bool ledger_find(Lake *lake, const char *path, const Object *file, GPtrArray *suspects,
                 GError **error) {
    g_autofree char *folder = key_parent(path), *passed = NULL;
    bool lands = lake_lands_in(lake, folder);
    uint32_t variant = 0;
    if (!lands && !count_exact(lake, path, &variant, error))
        return false;
    for (unsigned seen = 0; seen < MOST_LANDINGS; seen++) {
        g_autoptr(Object) listed = NULL, landing = NULL;
        if (lands ? !landings_find(lake->landings, folder, key_name(path), NULL, passed, &listed,
                                   error)
                  : variant > 0 && !find_exact(lake, path, variant--, &listed, error))
            return false;
        if (!listed && variant == 0)
            return true;
        if (!listed)
            continue;
        g_free(passed);
        passed = g_strdup(listed->key);
        if (listed->size != file->size || key_is_folder(listed->key) ||
            (seen >= ALWAYS_ASKED &&
             listed->modified < MIN(file->modified, time_now()) - CLOCK_ERROR))
            continue;
        if (!store_stat(lake->store, listed->key, &landing, error))
            return false;
        if (landing && (!lands || landing_was_written_as(landing, key_name(path))) &&
            is_suspect(landing, file))
            g_ptr_array_add(suspects, g_steal_pointer(&landing));
    }
    return true;
}
