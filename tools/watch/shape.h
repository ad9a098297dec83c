/* The type of one of DuckDB's columns, and how its values are written. */
#pragma once

#include "tools/watch/duck.h"
#include "tools/watch/footer.h"

typedef enum {
    FORM_BOOLEAN,
    FORM_INTEGER,
    FORM_NUMBER, /* as DuckDB writes it, like all that is not named here */
    FORM_TEXT,
    FORM_BYTES,
    FORM_DATE,
    FORM_TIME,
    FORM_TIMESTAMP,
    FORM_INT96,
    FORM_LIST,
    FORM_STRUCT,
    FORM_MAP,
} Form;

typedef struct Shape Shape;
struct Shape {
    Form form;
    const char *sql_type;
    int64_t per_second;
    bool is_utc, only_micros;
    char *name; /* in a struct */
    GPtrArray *children;

    /* Of the chunk that is being read. */
    const void *data;
    const uint64_t *validity;
};

/* What the file's footer says of its leaves, which shapes use up in order. */
typedef struct {
    const Leaf *next, *end;
    bool only_micros; /* an INT96 that has more is an error */
} Leaves;

/* Takes over the type. Appends to `cast` the type that the column is to be read as. */
Shape *shape_new(DuckType *type, Leaves *leaves, GString *cast);
void shape_free(Shape *shape);

void shape_bind(Shape *shape, DuckVector *vector);
/* The value may lie in `scratch`. */
bool shape_read(const Shape *shape, uint64_t row, GString *scratch, Value *value, GError **error);
