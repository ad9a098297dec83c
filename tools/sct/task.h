/* What one task folder holds, and what is wrong with it. */
#pragma once

#include "tools/sct/export.h"

typedef struct {
    char *key; /* below the export */
    uint64_t size;
    bool has_size;
} Chunk;

typedef struct {
    const Folder *folder;
    char *table;  /* NULL if its stats file does not tell */
    char *schema; /* NULL for an unqualified table */
    char *source_schema;
    char *hint; /* with no table: the name that a malformed stats file still shows, or NULL */
    unsigned units;
    GArray *chunks;
    GPtrArray *problems;
} Task;

/* Gives the Tasks, with one for each folder that may be or hide a task but has no stats file.
 * Without `verifies`, the units' manifests are taken at their word. */
GPtrArray *tasks_find(const Export *export, const Partitioning *partitioning, bool verifies);

void problem_add(GPtrArray *problems, const char *format, ...) G_GNUC_PRINTF(2, 3);
