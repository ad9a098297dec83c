#include "tools/watch/rows.h"

GStrv column_names_settle(const Column *columns, unsigned count, const char *const *reserved) {
    g_autoptr(GHashTable) taken =
        g_hash_table_new(g_str_hash, g_str_equal); /* -> the last suffix */
    GStrv names = g_new0(char *, count + 1);
    for (const char *const *name = reserved; *name; name++)
        g_hash_table_insert(taken, (char *)*name, GUINT_TO_POINTER(1));
    /* These first, so that no made-up name takes one that the file has. */
    for (unsigned i = 0; i < count; i++)
        if (*columns[i].name && !g_hash_table_contains(taken, columns[i].name))
            g_hash_table_insert(taken, names[i] = g_strdup(columns[i].name), GUINT_TO_POINTER(1));
    for (unsigned i = 0; i < count; i++) {
        if (names[i])
            continue;
        g_autofree char *plain =
            *columns[i].name ? g_strdup(columns[i].name) : g_strdup_printf("column_%u", i + 1);
        void *first = NULL, *last = NULL;
        g_hash_table_lookup_extended(taken, plain, &first, &last);
        unsigned suffix = GPOINTER_TO_UINT(last);
        for (names[i] = g_strdup(plain); g_hash_table_contains(taken, names[i]);) {
            g_free(names[i]);
            names[i] = g_strdup_printf("%s_%u", plain, ++suffix);
        }
        if (first)
            g_hash_table_insert(taken, first, GUINT_TO_POINTER(suffix));
        g_hash_table_insert(taken, names[i], GUINT_TO_POINTER(1));
    }
    return names;
}

int column_find(char *const *names, const char *name) {
    int alike = -1, alikes = 0;
    for (int i = 0; names[i]; i++) {
        if (g_str_equal(names[i], name))
            return i;
        if (g_ascii_strcasecmp(names[i], name) == 0 && alikes++ == 0)
            alike = i;
    }
    return alikes == 1 ? alike : -1;
}

void append_identifier(GString *sql, const char *name) {
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "\"", "\"\"", 0);
    g_string_append_printf(sql, "\"%s\"", doubled->str);
}
