#include "tools/sct/output.h"

#include "core/sync.h"
#include "tools/json.h"
#include "tools/progress.h"

#define WRITERS 56
#define LARGEST_SQL MIB

typedef struct {
    const Output *output;
    GHashTable *manifests, *statements; /* the files that were there, by name */
    Progress *progress;
} Writing;

static char *sql_name(const Table *table) {
    return g_strconcat("copy-", table->stem, ".sql", NULL);
}

static cJSON *entry_for(const Output *output, const Chunk *chunk) {
    g_autofree char *url = g_strconcat(output->export_url, chunk->key, NULL);
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "url", url);
    cJSON_AddTrueToObject(entry, "mandatory");
    if (chunk->has_size)
        json_add_count(cJSON_AddObjectToObject(entry, "meta"), "content_length", chunk->size);
    return entry;
}

/* A statement takes one compression, so each has a manifest of its own. */
static bool sort_chunks(const Output *output, const Table *table, cJSON *manifests[COMPRESSIONS],
                        GError **error) {
    for (unsigned i = 0; i < table->chunks->len; i++) {
        const Chunk *chunk = &g_array_index(table->chunks, Chunk, i);
        const Compression *compression = copy_style_for_chunk(output->style, chunk->key, error);
        if (!compression)
            return false;
        if (!g_utf8_validate(chunk->key, -1, NULL))
            return error_set(error, EILSEQ, "the path '%s' is not UTF-8, as a key must be",
                             chunk->key);
        if (output->style->is_columnar && !chunk->has_size)
            return error_set(error, EINVAL, "the size of '%s' is not known, and Redshift needs it",
                             chunk->key);
        cJSON **manifest = &manifests[compression - compressions];
        if (!*manifest)
            cJSON_AddArrayToObject(*manifest = cJSON_CreateObject(), "entries");
        cJSON_AddItemToArray((*manifest)->child, entry_for(output, chunk));
    }
    return true;
}

static bool write_manifests(const Writing *writing, Table *table, cJSON *manifests[COMPRESSIONS],
                            GError **error) {
    const Output *output = writing->output;
    unsigned kinds = 0;
    for (int i = 0; i < COMPRESSIONS; i++)
        kinds += manifests[i] != NULL;
    g_autoptr(GString) sql = g_string_new(NULL);
    for (int i = 0; i < COMPRESSIONS; i++) {
        if (!manifests[i])
            continue;
        g_autofree char *name =
            g_strconcat(table->stem, kinds > 1 ? "~" : "", kinds > 1 ? compressions[i].label : "",
                        ".manifest", NULL);
        g_autofree char *json = cJSON_PrintUnformatted(manifests[i]),
                        *text = g_strconcat(json, "\n", NULL);
        if (!shelf_write(output->manifests, name, text,
                         g_hash_table_lookup(writing->manifests, name), error))
            return false;
        char *url = g_strconcat(output->manifests->url, name, NULL);
        g_ptr_array_add(table->manifests, url);
        statement_append(
            sql, output->style,
            &(Copy){table->schema, table->name, url, output->region, &compressions[i]});
    }
    table->sql = kinds > 0 ? g_strdup(sql->str) : NULL;
    return true;
}

static void write_table(void *item, void *data) {
    Table *table = item;
    const Writing *writing = data;
    cJSON *manifests[COMPRESSIONS] = {0};
    g_autoptr(GError) failure = NULL;
    if (table->problems->len == 0 && sort_chunks(writing->output, table, manifests, &failure))
        write_manifests(writing, table, manifests, &failure);
    if (failure)
        problem_add(table->problems, "%s", failure->message);
    for (int i = 0; i < COMPRESSIONS; i++)
        cJSON_Delete(manifests[i]);
    progress_add(writing->progress, 1, 0);
}

static void write_sql(void *item, void *data) {
    Table *table = item;
    const Writing *writing = data;
    g_autofree char *name = sql_name(table);
    g_autoptr(GError) failure = NULL;
    if (!table->sql || shelf_write(writing->output->sql, name, table->sql,
                                   g_hash_table_lookup(writing->statements, name), &failure))
        return;
    problem_add(table->problems, "%s", failure->message);
    g_clear_pointer(&table->sql, g_free);
}

/* The folder may also have other exports' statements, and the user's own. */
static bool is_stale(const Output *output, const Object *file, const Table *table) {
    if (table)
        return !table->sql;
    if (!output->has_every_table || !g_str_has_prefix(file->key, "copy-") ||
        !g_str_has_suffix(file->key, ".sql"))
        return false;
    g_autofree char *text = shelf_read(output->sql, file, LARGEST_SQL, NULL);
    g_autofree char *mention = statement_mention(output->manifests->url);
    return text && g_str_has_prefix(text, "COPY \"") && strstr(text, mention);
}

static bool finish_sql(const Writing *writing, const GPtrArray *tables, GError **error) {
    const Shelf *shelf = writing->output->sql;
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) all = g_string_new(NULL);
    for (unsigned i = 0; i < tables->len; i++) {
        Table *table = tables->pdata[i];
        g_hash_table_insert(by_name, sql_name(table), table);
        g_string_append(all, table->sql ? table->sql : "");
    }
    bool written = shelf_write(shelf, "all.sql", all->str,
                               g_hash_table_lookup(writing->statements, "all.sql"), error);
    GHashTableIter each;
    g_hash_table_iter_init(&each, writing->statements);
    for (void *name, *file; g_hash_table_iter_next(&each, &name, &file);) {
        g_autofree char *path = g_strconcat(shelf->path, name, NULL);
        if (is_stale(writing->output, file, g_hash_table_lookup(by_name, name)) &&
            unlink(path) != 0 && written)
            written = error_from_errno(
                error, "'%s' is out of date and must not be run, but cannot be removed", path);
    }
    return written && shelf_sync(shelf, error);
}

static void fail_all(GPtrArray *tables, const GError *cause) {
    for (unsigned i = 0; i < tables->len; i++) {
        Table *table = tables->pdata[i];
        if (table->problems->len == 0 && table->chunks->len > 0)
            problem_add(table->problems, "%s", cause->message);
        g_clear_pointer(&table->sql, g_free);
    }
}

bool output_write(const Output *output, GPtrArray *tables, GError **error) {
    g_autoptr(GHashTable) statements = shelf_prepare(output->sql, error);
    if (!statements)
        return false;
    g_autoptr(Progress) progress = progress_start("tables", tables->len, 0);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GHashTable) manifests = shelf_prepare(output->manifests, &failure);
    Writing writing = {output, manifests, statements, progress};
    if (manifests)
        parallel_for_each(tables, WRITERS, write_table, &writing);
    /* No statement names a manifest that is not in the bucket yet. */
    if (!manifests || !shelf_sync(output->manifests, &failure))
        fail_all(tables, failure);
    parallel_for_each(tables, output->sql->in_mount ? WRITERS : 4, write_sql, &writing);
    return finish_sql(&writing, tables, error);
}
