/* Rows out of DuckDB, and into it. */
#pragma once

#include "tools/watch/shape.h"

/* Streams what a SELECT gives. `names`, unless NULL, take the place of its own. */
bool query_rows(const DuckSession *session, const char *select, const GPtrArray *names,
                Leaves leaves, Rows *rows, GError **error);

/* Takes text rows as the table `records`, with a column `attribute` that has the file's name. */
typedef struct {
    Rows rows;
    const DuckSession *session;
    const char *attribute, *file_name;
    DuckAppender *appender; /* NULL until it has begun */
    unsigned count;
} TableRows;

TableRows table_rows(const DuckSession *session, const char *attribute, const char *file_name);
bool table_rows_finish(TableRows *table, GError **error);
void table_rows_clear(TableRows *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableRows, table_rows_clear)

/* Makes a SELECT's rows the view `records`, likewise. */
bool query_as_records(const DuckSession *session, const char *select, const GPtrArray *names,
                      const char *attribute, const char *file_name, GError **error);
