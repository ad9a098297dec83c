#include "tools/watch/query.h"

#include <inttypes.h>

#include "core/future.h"
#include "core/workers.h"

/* A chunk of fewer rows is likely the last. */
#define MANY_ROWS 1024

typedef struct {
    GPtrArray *shapes, *scratches;
    Value *values;
    uint64_t rows_read;
} Reading;

static void string_free(void *string) {
    g_string_free(string, true);
}

static void reading_clear(Reading *reading) {
    g_ptr_array_unref(reading->shapes);
    g_ptr_array_unref(reading->scratches);
    g_free(reading->values);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static void statement_free(DuckStatement *statement) {
    duckdb.destroy_prepare(&statement);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DuckStatement, statement_free)

/* On lines of its own, so that a comment at its end does not swallow the rest. */
static DuckStatement *prepare(const DuckSession *session, const char *columns, const char *select,
                              GError **error) {
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM (\n%s\n)", columns, select);
    g_autoptr(DuckStatement) statement = NULL;
    if (duckdb.prepare(session->connection, sql, &statement) == 0)
        return g_steal_pointer(&statement);
    duck_failed(duckdb.prepare_error(statement), error);
    return NULL;
}

/* Gives the list of columns to select, cast to what the shapes read. */
static char *begin_rows(Reading *reading, DuckStatement *plain, const GPtrArray *names,
                        Leaves leaves, Rows *rows, GError **error) {
    unsigned count = (unsigned)duckdb.prepared_statement_column_count(plain);
    g_autoptr(GString) casts = g_string_new(NULL);
    g_autoptr(GPtrArray) own_names = g_ptr_array_new_with_free_func(duckdb.free);
    g_autofree Column *columns = g_new(Column, count);
    for (unsigned i = 0; i < count; i++) {
        g_string_append_printf(casts, "%sCAST(#%u AS ", i > 0 ? ", " : "", i + 1);
        Shape *shape =
            shape_new(duckdb.prepared_statement_column_logical_type(plain, i), &leaves, casts);
        g_string_append_c(casts, ')');
        g_ptr_array_add(reading->shapes, shape);
        g_ptr_array_add(reading->scratches, g_string_new(NULL));
        g_ptr_array_add(own_names, duckdb.prepared_statement_column_name(plain, i));
        columns[i] = (Column){names && i < names->len ? names->pdata[i] : own_names->pdata[i],
                              shape->sql_type};
    }
    reading->values = g_new(Value, count);
    if (leaves.next != leaves.end) {
        error_set(error, EBADMSG, "it has a nested type that cannot be read exactly");
        return NULL;
    }
    return rows->begin(rows, columns, count, error) ? g_strdup(casts->str) : NULL;
}

static bool take_chunk(Reading *reading, DuckChunk *chunk, Rows *rows, GError **error) {
    Shape **shapes = (Shape **)reading->shapes->pdata;
    unsigned count = reading->shapes->len;
    for (unsigned i = 0; i < count; i++)
        shape_bind(shapes[i], duckdb.data_chunk_get_vector(chunk, i));
    for (uint64_t row = 0, size = duckdb.data_chunk_get_size(chunk); row < size; row++) {
        unsigned i = 0;
        while (i < count &&
               shape_read(shapes[i], row, reading->scratches->pdata[i], &reading->values[i], error))
            i++;
        reading->rows_read++;
        if (i < count || !rows->add(rows, reading->values, error))
            return error_prefix(error, "row %" PRIu64 ": ", reading->rows_read);
    }
    return true;
}

typedef struct {
    DuckResult *result;
    DuckChunk *chunk;
    Future *done;
} Fetching;

static void fetch_chunk(void *data) {
    Fetching *fetching = data;
    g_autoptr(Future) done = fetching->done;
    fetching->chunk = duckdb.fetch_chunk(*fetching->result);
    future_finish(done, NULL, NULL, NULL);
}

/* DuckDB makes each chunk while the one before is taken. */
static bool take_chunks(Reading *reading, DuckResult *result, Rows *rows, GError **error) {
    Workers *fetcher = workers_new("fetch", 1);
    Fetching next = {result, duckdb.fetch_chunk(*result)};
    bool taken = true;
    while (taken && next.chunk) {
        DuckChunk *chunk = g_steal_pointer(&next.chunk);
        g_autoptr(Future) done = future_new();
        next.done = future_ref(done);
        if (duckdb.data_chunk_get_size(chunk) >= MANY_ROWS)
            workers_add(fetcher, fetch_chunk, &next);
        else
            fetch_chunk(&next);
        taken = take_chunk(reading, chunk, rows, error);
        duckdb.destroy_data_chunk(&chunk);
        taken = taken && future_wait(done, error);
    }
    workers_free(fetcher);
    duckdb.destroy_data_chunk(&next.chunk);
    return taken;
}

bool query_rows(const DuckSession *session, const char *select, const GPtrArray *names,
                Leaves leaves, Rows *rows, GError **error) {
    g_auto(Reading) reading = {g_ptr_array_new_with_free_func((GDestroyNotify)shape_free),
                               g_ptr_array_new_with_free_func(string_free)};
    g_autoptr(DuckStatement) plain = prepare(session, "*", select, error);
    g_autofree char *casts = plain ? begin_rows(&reading, plain, names, leaves, rows, error) : NULL;
    g_autoptr(DuckStatement) statement = casts ? prepare(session, casts, select, error) : NULL;
    if (!statement)
        return false;
    DuckResult result = {0};
    bool runs = duckdb.execute_prepared_streaming(statement, &result) == 0;
    bool taken = !runs || take_chunks(&reading, &result, rows, error);
    /* A stream that fails just ends. */
    bool whole = taken && ((runs && !duckdb.result_error(&result)) ||
                           duck_failed(duckdb.result_error(&result), error));
    duckdb.destroy_result(&result);
    return whole;
}

static void append_columns(GString *sql, const Column *columns, unsigned count,
                           const char *attribute, const char *type) {
    g_auto(GStrv) names = column_names_settle(columns, count, (const char *[]){attribute, NULL});
    for (unsigned i = 0; i <= count; i++) {
        append_identifier(g_string_append(sql, i > 0 ? ", " : "("),
                          i < count ? names[i] : attribute);
        g_string_append(sql, type);
    }
    g_string_append_c(sql, ')');
}

static bool begin_table(Rows *rows, const Column *columns, unsigned count, GError **error) {
    TableRows *table = (TableRows *)rows;
    g_autoptr(GString) sql = g_string_new("CREATE TEMP TABLE records ");
    append_columns(sql, columns, count, table->attribute, " VARCHAR");
    table->count = count;
    return duck_execute(table->session, sql->str, error) &&
           (duckdb.appender_create(table->session->connection, NULL, "records", &table->appender) ==
                0 ||
            duck_failed(duckdb.appender_error(table->appender), error));
}

static bool add_to_table(Rows *rows, const Value *values, GError **error) {
    const TableRows *table = (TableRows *)rows;
    int failed = 0;
    for (const Value *value = values; value < values + table->count; value++)
        failed |= value->kind == VALUE_NULL
                      ? duckdb.append_null(table->appender)
                      : duckdb.append_varchar_length(table->appender, value->bytes, value->length);
    failed |=
        duckdb.append_varchar_length(table->appender, table->file_name, strlen(table->file_name));
    return (!failed && duckdb.appender_end_row(table->appender) == 0) ||
           duck_failed(duckdb.appender_error(table->appender), error);
}

TableRows table_rows(const DuckSession *session, const char *attribute, const char *file_name) {
    return (TableRows){{begin_table, add_to_table}, session, attribute, file_name};
}

bool table_rows_finish(TableRows *table, GError **error) {
    return duckdb.appender_close(table->appender) == 0 ||
           duck_failed(duckdb.appender_error(table->appender), error);
}

void table_rows_clear(TableRows *table) {
    if (table->appender)
        duckdb.appender_destroy(&table->appender);
}

bool query_as_records(const DuckSession *session, const char *select, const GPtrArray *names,
                      const char *attribute, const char *file_name, GError **error) {
    g_autofree Column *columns = g_new0(Column, names->len);
    for (unsigned i = 0; i < names->len; i++)
        columns[i].name = names->pdata[i];
    g_autoptr(GString) sql = g_string_new("CREATE TEMP VIEW records "),
                       literal = g_string_new(file_name);
    append_columns(sql, columns, names->len, attribute, "");
    g_string_replace(literal, "'", "''", 0);
    g_string_append_printf(sql, " AS SELECT *, '%s' FROM (%s)", literal->str, select);
    return duck_execute(session, sql->str, error);
}
