#include "tools/watch/shape.h"

#include "core/object.h"

#define MICROS_PER_SECOND 1000000

typedef struct {
    Form form;
    const char *cast, *sql_type;
    int64_t per_second;
} Treatment;

static const Treatment as_text = {FORM_TEXT, "VARCHAR", "text"};

static const Treatment treatments[] = {
    [DUCK_BOOLEAN] = {FORM_BOOLEAN, "BOOLEAN", "boolean"},
    [DUCK_TINYINT... DUCK_UINTEGER] = {FORM_INTEGER, "BIGINT", "bigint"},
    [DUCK_UBIGINT] = {FORM_NUMBER, "VARCHAR", "numeric"},
    [DUCK_HUGEINT] = {FORM_NUMBER, "VARCHAR", "numeric"},
    [DUCK_UHUGEINT] = {FORM_NUMBER, "VARCHAR", "numeric"},
    [DUCK_DECIMAL] = {FORM_NUMBER, "VARCHAR", "numeric"},
    [DUCK_FLOAT] = {FORM_NUMBER, "VARCHAR", "double precision"},
    [DUCK_DOUBLE] = {FORM_NUMBER, "VARCHAR", "double precision"},
    [DUCK_BLOB] = {FORM_BYTES, "BLOB", "text"},
    [DUCK_UUID] = {FORM_TEXT, "VARCHAR", "uuid"},
    [DUCK_DATE] = {FORM_DATE, "DATE", "date"},
    [DUCK_TIME] = {FORM_TIME, "TIME", "time", MICROS_PER_SECOND},
    [DUCK_TIME_NS] = {FORM_TIME, "TIME_NS", "time", NANOS_PER_SECOND},
    [DUCK_TIMESTAMP_S] = {FORM_TIMESTAMP, "TIMESTAMP_S", "timestamp", 1},
    [DUCK_TIMESTAMP_MS] = {FORM_TIMESTAMP, "TIMESTAMP_MS", "timestamp", 1000},
    [DUCK_TIMESTAMP] = {FORM_TIMESTAMP, "TIMESTAMP", "timestamp", MICROS_PER_SECOND},
    [DUCK_TIMESTAMP_NS] = {FORM_TIMESTAMP, "TIMESTAMP_NS", "timestamp", NANOS_PER_SECOND},
    [DUCK_TIMESTAMP_TZ] = {FORM_TIMESTAMP, "TIMESTAMPTZ", "timestamptz", MICROS_PER_SECOND},
};

static void make_leaf(Shape *shape, int id, Leaves *leaves, GString *cast) {
    const Treatment *treatment =
        (size_t)id < G_N_ELEMENTS(treatments) && treatments[id].cast ? &treatments[id] : &as_text;
    Leaf leaf = leaves->next < leaves->end ? *leaves->next : LEAF_PLAIN;
    leaves->next += leaves->next != NULL;
    *shape = (Shape){treatment->form, treatment->sql_type, treatment->per_second,
                     id == DUCK_TIMESTAMP_TZ, leaves->only_micros};
    if (leaf == LEAF_INT96 && id == DUCK_BLOB) {
        shape->form = FORM_INT96;
        shape->sql_type = "timestamp";
    } else if (leaf == LEAF_NANOS && id == DUCK_BIGINT) {
        *shape = (Shape){FORM_TIME, "time", NANOS_PER_SECOND, false, leaves->only_micros};
    } else if (leaf == LEAF_UTC && shape->form == FORM_TIMESTAMP) {
        shape->is_utc = true;
        shape->sql_type = "timestamptz";
    }
    g_string_append(cast, treatment->cast);
}

/* NOLINTBEGIN(misc-no-recursion): types nest, as deep as the footer's limit or DuckDB's. */
static void add_fields(Shape *shape, DuckType *type, Leaves *leaves, GString *cast) {
    g_string_append(cast, "STRUCT(");
    for (uint64_t i = 0; i < duckdb.struct_type_child_count(type); i++) {
        char *given = duckdb.struct_type_child_name(type, i);
        char *name = *given ? g_strdup(given) : g_strdup_printf("column_%u", (unsigned)i + 1);
        duckdb.free(given);
        append_identifier(g_string_append(cast, i > 0 ? ", " : ""), name);
        Shape *field =
            shape_new(duckdb.struct_type_child_type(type, i), leaves, g_string_append_c(cast, ' '));
        field->name = name;
        g_ptr_array_add(shape->children, field);
    }
    g_string_append_c(cast, ')');
}

Shape *shape_new(DuckType *type, Leaves *leaves, GString *cast) {
    Shape *shape = g_new(Shape, 1);
    int id = duckdb.get_type_id(type);
    bool is_list = id == DUCK_LIST || id == DUCK_ARRAY;
    if (is_list || id == DUCK_STRUCT || id == DUCK_MAP)
        *shape =
            (Shape){is_list          ? FORM_LIST
                    : id == DUCK_MAP ? FORM_MAP
                                     : FORM_STRUCT,
                    "text", .children = g_ptr_array_new_with_free_func((GDestroyNotify)shape_free)};
    else
        make_leaf(shape, id, leaves, cast);
    if (is_list) {
        DuckType *item =
            (id == DUCK_LIST ? duckdb.list_type_child_type : duckdb.array_type_child_type)(type);
        g_ptr_array_add(shape->children, shape_new(item, leaves, cast));
        g_string_append(cast, "[]");
    } else if (id == DUCK_MAP) {
        g_ptr_array_add(shape->children, shape_new(duckdb.map_type_key_type(type), leaves,
                                                   g_string_append(cast, "MAP(")));
        g_ptr_array_add(shape->children, shape_new(duckdb.map_type_value_type(type), leaves,
                                                   g_string_append(cast, ", ")));
        g_string_append_c(cast, ')');
    } else if (id == DUCK_STRUCT) {
        add_fields(shape, type, leaves, cast);
    }
    duckdb.destroy_logical_type(&type);
    return shape;
}

void shape_free(Shape *shape) {
    g_clear_pointer(&shape->children, g_ptr_array_unref);
    g_free(shape->name);
    g_free(shape);
}

void shape_bind(Shape *shape, DuckVector *vector) {
    shape->data = duckdb.vector_get_data(vector);
    shape->validity = duckdb.vector_get_validity(vector);
    /* A map is a list of pairs. */
    if (shape->form == FORM_LIST || shape->form == FORM_MAP)
        vector = duckdb.list_vector_get_child(vector);
    for (unsigned i = 0; shape->children && i < shape->children->len; i++)
        shape_bind(shape->children->pdata[i],
                   shape->form == FORM_LIST ? vector : duckdb.struct_vector_get_child(vector, i));
}
/* NOLINTEND(misc-no-recursion) */
