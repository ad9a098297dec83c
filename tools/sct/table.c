#include "tools/sct/table.h"

#define LONGEST_IDENTIFIER 127
#define LONGEST_STEM 200
#define HASH_DIGITS 24

static void table_free(void *data) {
    g_autofree Table *table = data;
    g_free(table->title);
    g_free(table->stem);
    g_free(table->sql);
    g_ptr_array_unref(table->tasks);
    g_array_unref(table->chunks);
    g_ptr_array_unref(table->problems);
    g_ptr_array_unref(table->warnings);
    g_ptr_array_unref(table->manifests);
}

/* With ~ and not %, which some tools would decode in a manifest's URL. */
static void append_escaped(GString *stem, const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (g_ascii_isalnum(*c) || *c == '_' || *c == '-' || *c >= 0x80)
            g_string_append_c(stem, (char)*c);
        else
            g_string_append_printf(stem, "~%02X", *c);
}

static char *stem_of(const char *schema, const char *name) {
    GString *stem = g_string_new(NULL);
    if (schema) {
        append_escaped(stem, schema);
        g_string_append_c(stem, '.');
    }
    append_escaped(stem, name);
    if (stem->len > LONGEST_STEM) {
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, stem->str, -1);
        const char *cut = g_utf8_find_prev_char(stem->str, stem->str + LONGEST_STEM - HASH_DIGITS);
        g_string_append_printf(g_string_truncate(stem, (size_t)(cut - stem->str)), "~~%.*s",
                               HASH_DIGITS, hash);
    }
    return g_string_free(stem, false);
}

static Table *table_new(const char *schema, const char *name, char *stem) {
    Table *table = g_new(Table, 1);
    *table = (Table){schema,
                     name,
                     g_strconcat(schema ? schema : "", schema ? "." : "", name, NULL),
                     stem,
                     g_ptr_array_new(),
                     g_array_new(false, false, sizeof(Chunk)),
                     0,
                     g_ptr_array_new_with_free_func(g_free),
                     g_ptr_array_new_with_free_func(g_free),
                     g_ptr_array_new_with_free_func(g_free)};
    return table;
}

static int compare_chunks(const void *a, const void *b) {
    return strcmp(((const Chunk *)a)->key, ((const Chunk *)b)->key);
}

static const char *schema_given(const Task *task) {
    return task->schema ? task->schema : task->source_schema;
}

static void check_one_schema(Table *table) {
    const char *first = NULL;
    for (unsigned i = 0; i < table->tasks->len; i++) {
        const char *schema = schema_given(table->tasks->pdata[i]);
        first = first ? first : schema;
        if (!schema || g_str_equal(schema, first))
            continue;
        problem_add(table->problems,
                    "the schemas '%s' and '%s' each have a table of this name, and they would be "
                    "loaded into one",
                    first, schema);
        return;
    }
}

static void check_exported_once(Table *table) {
    g_autoptr(GHashTable) run_of_agent = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < table->tasks->len; i++) {
        const Folder *task = ((Task *)table->tasks->pdata[i])->folder, *run = task->parent;
        bool has_agent = run && run->parent && run->parent->parent;
        const Folder *sibling = has_agent ? g_hash_table_lookup(run_of_agent, run->parent) : NULL;
        const Folder *twin = g_hash_table_lookup(by_name, task->name);
        if (twin || (sibling && sibling != run)) {
            problem_add(table->warnings,
                        "it may have been exported twice, to '%s' and '%s'; if so, remove one",
                        twin ? twin->path : sibling->path, twin ? task->path : run->path);
            return;
        }
        g_hash_table_insert(by_name, (char *)task->name, (void *)task);
        if (has_agent)
            g_hash_table_insert(run_of_agent, run->parent, (void *)run);
    }
}

static void gather(Table *table) {
    for (unsigned i = 0; i < table->tasks->len; i++) {
        const Task *task = table->tasks->pdata[i];
        g_array_append_vals(table->chunks, task->chunks->data, task->chunks->len);
        for (unsigned k = 0; k < task->problems->len; k++)
            g_ptr_array_add(table->problems, g_strdup(task->problems->pdata[k]));
    }
    g_array_sort(table->chunks, compare_chunks);
    for (unsigned i = 0; i < table->chunks->len; i++)
        table->bytes += g_array_index(table->chunks, Chunk, i).size;
    for (unsigned i = 0; i < table->tasks->len && table->chunks->len > 0; i++) {
        const Task *task = table->tasks->pdata[i];
        if (task->units == 0)
            problem_add(table->warnings,
                        "the task '%s' has no units; it is empty or did not finish",
                        task->folder->path);
    }
    if (strlen(table->name) > LONGEST_IDENTIFIER ||
        (table->schema && strlen(table->schema) > LONGEST_IDENTIFIER))
        problem_add(table->problems, "Redshift allows only %d bytes in a name", LONGEST_IDENTIFIER);
    check_one_schema(table);
    check_exported_once(table);
}

static void check_cases(const GPtrArray *tables) {
    g_autoptr(GHashTable) by_folded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < tables->len; i++) {
        Table *table = tables->pdata[i];
        g_autofree char *schema = table->schema ? g_ascii_strdown(table->schema, -1) : NULL;
        g_autofree char *name = g_ascii_strdown(table->name, -1);
        char *folded = stem_of(schema, name);
        Table *pair[] = {table, g_hash_table_lookup(by_folded, folded)};
        for (int side = 0; pair[1] && side < 2; side++)
            problem_add(pair[side]->problems,
                        "Redshift ignores case, so it is the same table as '%s'",
                        pair[!side]->title);
        g_hash_table_insert(by_folded, folded, table);
    }
}

/* A stray with no units has no rows that a table could lack. */
static void check_strays(const GPtrArray *tables, const GPtrArray *strays) {
    g_autoptr(GHashTable) by_hint = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = strays->len; i-- > 0;) {
        Task *stray = strays->pdata[i];
        if (stray->units > 0)
            g_hash_table_insert(by_hint, g_ascii_strdown(stray->hint ? stray->hint : "", -1),
                                stray);
    }
    for (unsigned i = 0; i < tables->len; i++) {
        Table *table = tables->pdata[i];
        g_autofree char *name = g_ascii_strdown(table->name, -1);
        const Task *stray = g_hash_table_lookup(by_hint, name);
        stray = stray ? stray : g_hash_table_lookup(by_hint, "");
        if (stray)
            problem_add(table->problems,
                        "some of its rows may be in '%s', whose table is not known",
                        stray->folder->path);
    }
}

static int compare_tables(const void *a, const void *b) {
    const Table *first = *(Table *const *)a, *second = *(Table *const *)b;
    int order = g_strcmp0(first->schema, second->schema);
    return order ? order : strcmp(first->name, second->name);
}

GPtrArray *tables_group(const GPtrArray *tasks, const char *forced_schema, GPtrArray *strays) {
    GPtrArray *tables = g_ptr_array_new_with_free_func(table_free);
    g_autoptr(GHashTable) by_stem = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i];
        if (!task->table) {
            g_ptr_array_add(strays, task);
            continue;
        }
        const char *schema = forced_schema ? forced_schema : task->schema;
        g_autofree char *stem = stem_of(schema, task->table);
        Table *table = g_hash_table_lookup(by_stem, stem);
        if (!table) {
            table = table_new(schema, task->table, g_steal_pointer(&stem));
            g_hash_table_insert(by_stem, table->stem, table);
            g_ptr_array_add(tables, table);
        }
        g_ptr_array_add(table->tasks, task);
    }
    g_ptr_array_sort(tables, compare_tables);
    for (unsigned i = 0; i < tables->len; i++)
        gather(tables->pdata[i]);
    check_cases(tables);
    check_strays(tables, strays);
    return tables;
}
