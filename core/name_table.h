/* The names in one folder, packed tightly because there may be millions. Reference counted and
 * safe from any thread. A row stays readable, even once removed, for as long as its table lives. */
#pragma once

#include <stdatomic.h>

#include "core/object.h"

typedef struct NameTable NameTable;

/* A name has one row in a listing, and one for each of its landings in a landing index. */
typedef struct {
    const char *name;
    const char *partition; /* "" in a listing */
    uint32_t variant;      /* the 2 of orders~2.csv; 1 for the plain name */
} RowId;

typedef struct Row {
    struct Row *older; /* private */
    const char *partition;
    uint64_t size;
    int64_t modified;
    uint32_t variant;
    uint16_t mode;
    bool removed; /* private */
    char name[];  /* followed by the version */
} Row;

/* What the owner of a table notes about it. */
typedef struct {
    atomic_bool partial;      /* the folder has more names than these */
    atomic_uint misses;       /* names that had to be asked for, because it is partial */
    atomic_bool enumerated;   /* somebody has read through it */
    atomic_bool has_unlisted; /* there may be a marker, or a key that cannot be a name */
    atomic_uint subfolders_listed;
    atomic_bool scouted;    /* its subfolders were put in line to be listed ahead */
    _Atomic double expires; /* by clock_now; 0 until it is cached, unless its loader knows better */
} TableNotes;

NameTable *name_table_new(void);
NameTable *name_table_ref(NameTable *table);
void name_table_unref(NameTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NameTable, name_table_unref)

TableNotes *name_table_notes(NameTable *table);
/* The rows that it holds, removed ones included. */
size_t name_table_weight(NameTable *table);

/* Adds or replaces a row, or removes it if `object` is NULL. */
void name_table_set(NameTable *table, RowId id, const Object *object);
/* The same for a table that is being filled: quick however many rows a name has, because it leaves
 * a repeated row in. */
void name_table_add(NameTable *table, RowId id, const Object *object);

/* The row of a name that has at most one, or NULL. */
const Row *name_table_find(NameTable *table, const char *name);
/* Adds all rows of a name to `rows`. */
void name_table_collect(NameTable *table, const char *name, GPtrArray *rows);
/* One row for each of the first `limit` names from `first` on, in byte order. Unless `exact`,
 * recently added names may be missing, which saves sorting again after each change. */
GPtrArray *name_table_range(NameTable *table, const char *first, size_t limit, bool exact);

/* Takes over `key`. */
Object *row_to_object(const Row *row, char *key);
