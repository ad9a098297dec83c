/* How a reader of some format hands on what it reads. */
#pragma once

#include <stdint.h>

#include "core/error.h"

#define MOST_COLUMNS 10000

typedef struct {
    const char *name;
    const char *sql_type; /* in PostgreSQL */
} Column;

typedef enum {
    VALUE_NULL,
    VALUE_TEXT,   /* in UTF-8 */
    VALUE_LITERAL /* a number or a boolean, as JSON writes it */
} ValueKind;

typedef struct {
    const char *bytes;
    size_t length;
    ValueKind kind;
} Value;

/* What it is given is only lent. A file with no header may not begin at all. */
typedef struct Rows Rows;
struct Rows {
    bool (*begin)(Rows *rows, const Column *columns, unsigned count, GError **error);
    bool (*add)(Rows *rows, const Value *values, GError **error);
};

/* Gives the names with column_N for an empty one, and NAME_2 and so on for one that is repeated or
 * among the `reserved`, which ends with NULL. */
GStrv column_names_settle(const Column *columns, unsigned count, const char *const *reserved);
/* The name that is this one or, failing that, the only one that differs just in case; or -1. */
int column_find(char *const *names, const char *name);
/* As SQL quotes a name. */
void append_identifier(GString *sql, const char *name);
