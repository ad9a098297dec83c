/* A local copy of a Parquet file, for DuckDB to read. Used by one thread. */
#pragma once

#include "tools/watch/input.h"
#include "tools/watch/query.h"

typedef struct Parquet Parquet;

/* The copy goes into `temp_folder`, or into memory if that is NULL. */
Parquet *parquet_fetch(Input *input, const char *temp_folder, GError **error);
void parquet_free(Parquet *parquet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parquet, parquet_free)

bool parquet_read(Parquet *parquet, const DuckSession *session, Rows *rows, GError **error);
/* As query_as_records. */
bool parquet_as_records(Parquet *parquet, const DuckSession *session, const char *attribute,
                        const char *file_name, GError **error);
