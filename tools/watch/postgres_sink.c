/* A table in PostgreSQL: one transaction for each file, by COPY, and an upsert if there is a key.
 */
#include <libpq-fe.h>

#include "tools/watch/escape.h"
#include "tools/watch/library.h"
#include "tools/watch/sink.h"

#define LONGEST_NAME 63
#define STAGE "pg_temp.hourfs_stage"

/* clang-format off */
#define PQ_FUNCTIONS(F) \
    F(connectdbParams) F(status) F(reset) F(finish) F(errorMessage) F(setNoticeProcessor) \
    F(exec) F(execParams) F(resultStatus) F(resultErrorField) F(ntuples) F(getvalue) F(clear) \
    F(putCopyData) F(putCopyEnd) F(getResult) F(conninfoParse) F(conninfoFree)
/* clang-format on */
#define PQ_DECLARE(name) __typeof__(PQ##name) *name;
#define PQ_SYMBOL(name) {"PQ" #name, &pq.name},

static struct { PQ_FUNCTIONS(PQ_DECLARE) } pq;

typedef struct {
    Sink sink;
    PGconn *connection;
    GString *table;
    GString *upsert; /* empty with no key */
    bool is_copying;

    /* For each of the file's columns, whether an empty string is null in it, as in all but text.
     * NULL if none is like that. */
    bool *is_typed;
    unsigned column; /* where the bytes so far end */
    bool has_value;
} PostgresSink;

static void result_free(PGresult *result) {
    pq.clear(result);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, result_free)

/* Takes over the result, and gives it back if it is a success. */
static PGresult *checked(const PostgresSink *sink, PGresult *result, GError **error) {
    ExecStatusType status = pq.resultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN)
        return result;
    const char *code = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    /* The classes of bad data, broken constraints and limits, and two names for one column. */
    bool is_about_data = code && (g_str_has_prefix(code, "22") || g_str_has_prefix(code, "23") ||
                                  g_str_has_prefix(code, "54") || g_str_equal(code, "42701"));
    g_autofree char *message = g_strchomp(g_strdup(pq.errorMessage(sink->connection)));
    error_set(error, is_about_data ? EBADMSG : EIO, "PostgreSQL says: %s%s",
              g_strdelimit(message, "\n\t", ' '),
              g_strcmp0(code, "42P10") == 0
                  ? "; the table needs a unique index on the --primary-key"
                  : "");
    pq.clear(result);
    return NULL;
}

static bool execute(const PostgresSink *sink, const char *sql, GError **error) {
    g_autoptr(PGresult) result = checked(sink, pq.exec(sink->connection, sql), error);
    return result != NULL;
}

/* Each name in `form` in the place of every %, with commas between. */
static void append_each(GString *sql, char *const *names, const char *form) {
    for (char *const *name = names; *name; name++) {
        g_string_append(sql, name > names ? ", " : "");
        for (const char *c = form; *c; c++)
            if (*c == '%')
                append_identifier(sql, *name);
            else
                g_string_append_c(sql, *c);
    }
}

static bool create_table(const PostgresSink *sink, const Heading *heading, GError **error) {
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TABLE %s (", sink->table->str);
    for (unsigned i = 0; heading->names[i]; i++) {
        append_identifier(g_string_append(sql, i > 0 ? ", " : ""), heading->names[i]);
        g_string_append_printf(sql, " %s", heading->sql_types[i]);
    }
    if (heading->key_names) {
        append_each(g_string_append(sql, ", PRIMARY KEY ("), heading->key_names, "%");
        g_string_append_c(sql, ')');
    }
    return execute(sink, g_string_append_c(sql, ')')->str, error);
}

/* The file's columns as the table spells them. */
typedef struct {
    GStrv names, key_names;
} Columns;

static void columns_clear(Columns *columns) {
    g_strfreev(columns->names);
    g_strfreev(columns->key_names);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Columns, columns_clear)

static bool match_columns(PostgresSink *sink, const Heading *heading, const PGresult *present,
                          Columns *columns, GError **error) {
    int count = pq.ntuples(present);
    g_autofree char **names = g_new0(char *, (size_t)count + 1);
    for (int i = 0; i < count; i++)
        names[i] = pq.getvalue(present, i, 0);
    g_autoptr(GString) additions = g_string_new(NULL);
    bool shares_a_column = false;
    for (unsigned i = 0; heading->names[i]; i++) {
        int found = column_find(names, heading->names[i]);
        /* One that differs in case is another column if the file has both. */
        if (found >= 0 && !g_str_equal(names[found], heading->names[i]) &&
            g_strv_contains((const char **)heading->names, names[found]))
            found = -1;
        if (found < 0) {
            g_string_append_printf(additions, "ALTER TABLE %s ADD ", sink->table->str);
            append_identifier(additions, heading->names[i]);
            g_string_append_printf(additions, " %s;", heading->sql_types[i]);
            continue;
        }
        /* The last is the file's attribute, which every file has. */
        shares_a_column |= heading->names[i + 1] != NULL;
        g_free(columns->names[i]);
        columns->names[i] = g_strdup(names[found]);
        if (*pq.getvalue(present, found, 1) == 'S')
            continue;
        if (!sink->is_typed)
            sink->is_typed = g_new0(bool, g_strv_length(heading->names));
        sink->is_typed[i] = true;
    }
    if (!shares_a_column && additions->len > 0 && count + 1 >= (int)g_strv_length(heading->names))
        return error_set(error, EBADMSG,
                         "the table has none of its columns, such as '%s'; if that is no mistake, "
                         "like a missing header, add one of them to the table",
                         heading->names[0]);
    return additions->len == 0 || execute(sink, additions->str, error);
}

static bool provide_columns(PostgresSink *sink, const Heading *heading, Columns *columns,
                            GError **error) {
    for (char **name = heading->names; *name; name++)
        if (strlen(*name) > LONGEST_NAME)
            return error_set(
                error, EBADMSG,
                "PostgreSQL would cut the name '%s' to %d bytes; rename it with --transform", *name,
                LONGEST_NAME);
    const char *query = "SELECT attname, typcategory FROM pg_attribute JOIN pg_type t ON t.oid = "
                        "atttypid WHERE attrelid = to_regclass($1) AND attnum > 0";
    g_autoptr(PGresult) present =
        checked(sink,
                pq.execParams(sink->connection, query, 1, NULL, (const char *[]){sink->table->str},
                              NULL, NULL, 0),
                error);
    *columns = (Columns){g_strdupv(heading->names), g_strdupv(heading->key_names)};
    if (!present ||
        !(pq.ntuples(present) == 0 ? create_table(sink, heading, error)
                                   : match_columns(sink, heading, present, columns, error)))
        return false;
    for (char **key = columns->key_names; key && *key; key++) {
        g_autofree char *given = *key;
        *key = g_strdup(columns->names[column_find(heading->names, given)]);
    }
    return true;
}

/* One statement cannot change a row twice, so of several with one key only the last is taken. */
static void plan_upsert(const PostgresSink *sink, const Columns *columns, GString *staging) {
    g_autoptr(GString) all = g_string_new(NULL), key = g_string_new(NULL);
    append_each(all, columns->names, "%");
    append_each(key, columns->key_names, "%");
    g_string_printf(staging,
                    "CREATE TEMP TABLE " STAGE " ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA;",
                    all->str, sink->table->str);
    /* In a table that was just filled, ctid is the order of arrival. */
    g_string_printf(sink->upsert,
                    "INSERT INTO %s (%s) SELECT DISTINCT ON (%s) %s FROM " STAGE
                    " ORDER BY %s, ctid DESC ON CONFLICT (%s) DO UPDATE SET ",
                    sink->table->str, all->str, key->str, all->str, key->str, key->str);
    append_each(sink->upsert, columns->names, "% = excluded.%");
}

static bool begin(Sink *base, const Heading *heading, GError **error) {
    PostgresSink *sink = (PostgresSink *)base;
    /* The connection may have ended since the last file. */
    if (!execute(sink, "BEGIN", NULL)) {
        pq.reset(sink->connection);
        if (pq.status(sink->connection) != CONNECTION_OK ? !checked(sink, NULL, error)
                                                         : !execute(sink, "BEGIN", error))
            return false;
    }
    g_clear_pointer(&sink->is_typed, g_free);
    sink->column = 0;
    sink->has_value = false;
    g_auto(Columns) columns = {0};
    if (!provide_columns(sink, heading, &columns, error))
        return false;
    g_autoptr(GString) sql = g_string_new(NULL);
    if (columns.key_names)
        plan_upsert(sink, &columns, sql);
    g_string_append_printf(sql, "COPY %s (", columns.key_names ? STAGE : sink->table->str);
    append_each(sql, columns.names, "%");
    /* As text, which the server reads a sixth faster than CSV. */
    return sink->is_copying = execute(sink, g_string_append(sql, ") FROM STDIN")->str, error);
}

static bool end_copy(PostgresSink *sink, const char *complaint, GError **error) {
    sink->is_copying = false;
    pq.putCopyEnd(sink->connection, complaint);
    g_autoptr(PGresult) result = checked(sink, pq.getResult(sink->connection), error);
    return result != NULL;
}

/* Records are made before the table's types are known, and FORCE_NULL is only for CSV. */
static char *mark_nulls(PostgresSink *sink, const char *bytes, size_t *length) {
    char *marked = g_malloc(*length * sizeof COPY_NULL), *out = marked;
    for (const char *end = bytes + *length; bytes < end; *out++ = *bytes++) {
        bool ends_value = *bytes == '\t' || *bytes == '\n';
        if (ends_value && !sink->has_value && sink->is_typed[sink->column])
            out = mempcpy(out, COPY_NULL, strlen(COPY_NULL));
        sink->has_value = !ends_value;
        sink->column = *bytes == '\n' ? 0 : sink->column + ends_value;
    }
    *length = (size_t)(out - marked);
    return marked;
}

static bool write_bytes(Sink *base, const void *bytes, size_t length, GError **error) {
    PostgresSink *sink = (PostgresSink *)base;
    g_autofree char *marked = sink->is_typed ? mark_nulls(sink, bytes, &length) : NULL;
    return pq.putCopyData(sink->connection, marked ? marked : bytes, (int)length) == 1 ||
           (end_copy(sink, "it broke off", error) && checked(sink, NULL, error));
}

static bool commit(Sink *base, GError **error) {
    PostgresSink *sink = (PostgresSink *)base;
    return end_copy(sink, NULL, error) &&
           (sink->upsert->len == 0 || execute(sink, sink->upsert->str, error)) &&
           execute(sink, "COMMIT", error);
}

static void roll_back(Sink *base) {
    PostgresSink *sink = (PostgresSink *)base;
    if (sink->is_copying)
        end_copy(sink, "it was called off", NULL);
    execute(sink, "ROLLBACK", NULL);
}

static void free_sink(Sink *base) {
    g_autofree PostgresSink *sink = (PostgresSink *)base;
    pq.finish(sink->connection);
    g_string_free(sink->table, true);
    g_string_free(sink->upsert, true);
    g_free(sink->is_typed);
}

/* libpq's own complaint may quote the URL. */
static bool check_url(const char *url, GError **error) {
    PQconninfoOption *options = pq.conninfoParse(url, NULL);
    const char *at = strrchr(url, '@'), *colon = strchr(strstr(url, "://") + 3, ':');
    bool has_password = at && colon && colon < at && !memchr(url, '?', (size_t)(at - url));
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        has_password |= option->val && g_str_has_suffix(option->keyword, "password");
    pq.conninfoFree(options);
    if (has_password)
        return error_set(error, EINVAL,
                         "a password does not belong in --sink, where every user of this host sees "
                         "it; set PGPASSWORD, or use ~/.pgpass");
    return options ||
           error_set(error, EINVAL, "--sink is not like postgresql://USER@HOST:PORT/DATABASE");
}

static void ignore_notice(void *data, const char *message) {}

Sink *postgres_sink_new(const char *url, const char *table, GError **error) {
    static const Symbol symbols[] = {PQ_FUNCTIONS(PQ_SYMBOL)};
    if (!library_load((const char *[]){"libpq.so.5", NULL}, symbols, G_N_ELEMENTS(symbols),
                      error)) {
        error_prefix(error, "this sink needs the package libpq5: ");
        return NULL;
    }
    if (!check_url(url, error))
        return NULL;
    /* Those after the URL override it. */
    const char *keywords[] = {"connect_timeout", "keepalives_idle", "fallback_application_name",
                              "dbname",          "client_encoding", NULL};
    const char *values[] = {"30", "60", "hourfs", url, "UTF8", NULL};
    PostgresSink *sink = g_new(PostgresSink, 1);
    *sink = (PostgresSink){{AS_COPY, begin, write_bytes, commit, roll_back, NULL, free_sink, true},
                           pq.connectdbParams(keywords, values, true),
                           g_string_new(NULL),
                           g_string_new(NULL)};
    g_autoptr(Sink) made = &sink->sink;
    g_auto(GStrv) parts = g_strsplit(table, ".", 2);
    for (char **part = parts; *part; part++)
        append_identifier(g_string_append(sink->table, part > parts ? "." : ""), *part);
    pq.setNoticeProcessor(sink->connection, ignore_notice, NULL);
    return pq.status(sink->connection) == CONNECTION_OK || checked(sink, NULL, error)
               ? g_steal_pointer(&made)
               : NULL;
}
