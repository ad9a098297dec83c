/* The tasks of an export, by the Redshift table that they are to be loaded into. */
#pragma once

#include "tools/sct/task.h"

typedef struct {
    const char *schema; /* may be NULL */
    const char *name;
    char *title; /* schema.name, for people */
    char *stem;  /* for the names of its files; no other table has the same */
    GPtrArray *tasks;
    GArray *chunks; /* sorted, and lent by the tasks */
    uint64_t bytes;
    GPtrArray *problems, *warnings;
    GPtrArray *manifests; /* the URLs of those that were written */
    char *sql;
} Table;

/* Sorted. `schema` takes the place of each table's own, unless it is NULL. The tasks whose table is
 * not known are added to `strays`, and are a problem for each table that they might belong to. */
GPtrArray *tables_group(const GPtrArray *tasks, const char *schema, GPtrArray *strays);
