/* Writes each complete table's manifests and SQL, and takes away SQL that no longer holds. */
#pragma once

#include "tools/sct/statement.h"
#include "tools/sct/table.h"

typedef struct {
    const CopyStyle *style;
    const char *export_url, *region;
    const Shelf *manifests, *sql;
    bool has_every_table;
} Output;

/* A table that cannot be written gets that as a problem. */
bool output_write(const Output *output, GPtrArray *tables, GError **error);
