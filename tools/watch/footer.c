/* A footer is in Thrift's compact protocol; the numbers here are those of parquet.thrift. */
#include "tools/watch/footer.h"

#include "tools/watch/rows.h"

#define DEEPEST 64
#define MOST_DIGITS 38

enum {
    T_STOP,
    T_TRUE,
    T_FALSE,
    T_BYTE,
    T_I16,
    T_I32,
    T_I64,
    T_DOUBLE,
    T_BINARY,
    T_LIST,
    T_SET,
    T_MAP,
    T_STRUCT
};
enum { FILE_SCHEMA = 2 };
enum { TYPE = 1, TYPE_LENGTH, NAME = 4, CHILDREN, CONVERTED, PRECISION = 8, LOGICAL = 10, FIELDS };
enum { PHYSICAL_INT96 = 3, PHYSICAL_BYTES = 6 };
enum { CONVERTED_DECIMAL = 5, CONVERTED_MILLIS = 9, CONVERTED_MICROS };
enum { LOGICAL_DECIMAL = 5, LOGICAL_TIME = 7, LOGICAL_TIMESTAMP };
enum { UNIT_NANOS = 3 };

typedef struct {
    const uint8_t *at, *end;
    bool broken;
} Cursor;

typedef struct {
    int type; /* T_STOP if it is absent */
    Cursor value;
} Field;

static void skip_bytes(Cursor *cursor, uint64_t count) {
    cursor->broken |= count > (uint64_t)(cursor->end - cursor->at);
    cursor->at = cursor->broken ? cursor->end : cursor->at + count;
}

static uint8_t take_byte(Cursor *cursor) {
    skip_bytes(cursor, 1);
    return cursor->broken ? 0 : cursor->at[-1];
}

static uint64_t take_varint(Cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = take_byte(cursor);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
    }
    return value;
}

static uint64_t take_list_size(Cursor *cursor, int *type) {
    uint8_t header = take_byte(cursor);
    *type = header & 15;
    return header >> 4 == 15 ? take_varint(cursor) : (uint64_t)header >> 4;
}

/* Gives the type of a struct's next field, and moves `id` on to it. */
static int take_field(Cursor *cursor, uint64_t *id) {
    uint8_t header = take_byte(cursor);
    if (header & 15)
        *id = header >> 4 ? *id + (header >> 4) : take_varint(cursor) / 2;
    return header & 15;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST. */
static void skip(Cursor *cursor, int type, int depth) {
    uint64_t id = 0;
    int inner;
    /* Parquet has no maps here. */
    cursor->broken |= depth > DEEPEST || type == T_MAP || type > T_STRUCT || type == T_STOP;
    if (type == T_BYTE || type == T_DOUBLE)
        skip_bytes(cursor, type == T_BYTE ? 1 : 8);
    else if (type >= T_I16 && type <= T_I64)
        take_varint(cursor);
    else if (type == T_BINARY)
        skip_bytes(cursor, take_varint(cursor));
    else if (type == T_LIST || type == T_SET)
        for (uint64_t count = take_list_size(cursor, &inner); count > 0 && !cursor->broken; count--)
            skip(cursor, inner == T_TRUE || inner == T_FALSE ? T_BYTE : inner, depth + 1);
    else if (type == T_STRUCT)
        while (!cursor->broken && (inner = take_field(cursor, &id)))
            skip(cursor, inner, depth + 1);
}

/* Those with ids from FIELDS on are of no concern to a reader of this age. */
static void take_struct(Cursor *cursor, Field fields[FIELDS]) {
    memset(fields, 0, FIELDS * sizeof *fields);
    uint64_t id = 0;
    for (int type; (type = take_field(cursor, &id));) {
        const uint8_t *start = cursor->at;
        skip(cursor, type, 0);
        if (id < FIELDS)
            fields[id] = (Field){type, {start, cursor->at}};
    }
}

/* -1 if it is absent. */
static int64_t number_in(Field field) {
    return field.type == T_I32 ? (int64_t)(take_varint(&field.value) / 2) : -1;
}

static Field member_of(Field field, int id) {
    Field members[FIELDS] = {0};
    if (field.type == T_STRUCT)
        take_struct(&field.value, members);
    return members[id];
}

static Field field_of(int type, const char *bytes, size_t length) {
    return (Field){type, {(const uint8_t *)bytes, (const uint8_t *)bytes + length}};
}

static Leaf rewrite_leaf(Field *element, bool raw) {
    Field time = member_of(element[LOGICAL], LOGICAL_TIME),
          stamp = member_of(element[LOGICAL], LOGICAL_TIMESTAMP);
    int64_t physical = number_in(element[TYPE]), converted = number_in(element[CONVERTED]);
    bool is_decimal =
        converted == CONVERTED_DECIMAL || member_of(element[LOGICAL], LOGICAL_DECIMAL).type;
    if (raw && physical == PHYSICAL_BYTES && !is_decimal)
        element[CONVERTED] = element[LOGICAL] = (Field){0};
    if (raw && physical == PHYSICAL_INT96) {
        /* FIXED_LEN_BYTE_ARRAY, of 12. */
        element[TYPE] = field_of(T_I32, "\x0e", 1);
        element[TYPE_LENGTH] = field_of(T_I32, "\x18", 1);
    }
    /* The same types with isAdjustedToUTC false. */
    static const char *const times[] = {
        [1] = "\x7c\x12\x1c\x1c\0\0\0", "\x7c\x12\x1c\x2c\0\0\0", "\x7c\x12\x1c\x3c\0\0\0"};
    for (int unit = 1; unit <= UNIT_NANOS; unit++)
        if (member_of(member_of(time, 2), unit).type)
            element[LOGICAL] = field_of(T_STRUCT, times[unit], 8);
    if (member_of(member_of(time, 2), UNIT_NANOS).type) {
        element[LOGICAL] = raw ? (Field){0} : element[LOGICAL];
        return LEAF_NANOS;
    }
    bool is_utc_nanos =
        member_of(stamp, 1).type == T_TRUE && member_of(member_of(stamp, 2), UNIT_NANOS).type;
    if (is_utc_nanos)
        element[LOGICAL] = field_of(T_STRUCT, "\x8c\x12\x1c\x3c\0\0\0", 8);
    /* The older way to mark a timestamp always meant UTC. */
    bool is_older = !stamp.type && (converted == CONVERTED_MILLIS || converted == CONVERTED_MICROS);
    return physical == PHYSICAL_INT96 ? LEAF_INT96
           : is_utc_nanos || is_older ? LEAF_UTC
                                      : LEAF_PLAIN;
}

static void append_struct(GByteArray *out, const Field *fields) {
    for (int id = 1, last = 0; id < FIELDS; id++) {
        if (!fields[id].type)
            continue;
        g_byte_array_append(out, &(uint8_t){(uint8_t)((id - last) << 4 | fields[id].type)}, 1);
        g_byte_array_append(out, fields[id].value.at,
                            (unsigned)(fields[id].value.end - fields[id].value.at));
        last = id;
    }
    g_byte_array_append(out, &(uint8_t){T_STOP}, 1);
}

static char *name_of(Field field) {
    take_varint(&field.value);
    return field.type == T_BINARY
               ? g_utf8_make_valid((const char *)field.value.at, field.value.end - field.value.at)
               : g_strdup("");
}

static bool rewrite_schema(Footer *footer, Cursor *cursor, uint64_t count, bool raw,
                           GError **error) {
    int64_t open[DEEPEST + 1] = {1}; /* how many children each group above has yet to come */
    for (int depth = 0; count > 0 && !cursor->broken; count--) {
        Field element[FIELDS];
        take_struct(cursor, element);
        g_autofree char *name = name_of(element[NAME]);
        int64_t digits = MAX(number_in(element[PRECISION]),
                             number_in(member_of(member_of(element[LOGICAL], LOGICAL_DECIMAL), 2)));
        if (digits > MOST_DIGITS)
            return error_set(
                error, EBADMSG,
                "its column '%s' is a decimal of more than %d digits, which cannot be read exactly",
                name, MOST_DIGITS);
        if (depth == DEEPEST || footer->leaves->len == MOST_COLUMNS)
            return error_set(error, EBADMSG, "it has more than %d columns, or %d levels in them",
                             MOST_COLUMNS, DEEPEST);
        if (depth == 1)
            g_ptr_array_add(footer->names, g_steal_pointer(&name));
        open[depth]--;
        if (number_in(element[CHILDREN]) > 0) {
            open[++depth] = number_in(element[CHILDREN]);
        } else {
            Leaf leaf = rewrite_leaf(element, raw);
            footer->has_nanos |= leaf == LEAF_INT96 || leaf == LEAF_NANOS;
            g_array_append_val(footer->leaves, leaf);
        }
        while (depth > 0 && open[depth] == 0)
            depth--;
        append_struct(footer->bytes, element);
    }
    return true;
}

bool footer_rewrite(Footer *footer, const uint8_t *bytes, size_t length, bool raw, GError **error) {
    *footer = (Footer){g_byte_array_new(), g_ptr_array_new_with_free_func(g_free),
                       g_array_new(false, false, sizeof(Leaf))};
    Cursor cursor = {bytes, bytes + length};
    uint64_t id = 0;
    int type;
    while ((type = take_field(&cursor, &id)) && id != FILE_SCHEMA)
        skip(&cursor, type, 0);
    uint64_t count = type == T_LIST ? take_list_size(&cursor, &type) : 0;
    g_byte_array_append(footer->bytes, bytes, (unsigned)(cursor.at - bytes));
    if (type == T_STRUCT && !rewrite_schema(footer, &cursor, count, raw, error))
        return false;
    g_byte_array_append(footer->bytes, cursor.at, (unsigned)(cursor.end - cursor.at));
    return (!cursor.broken && footer->names->len > 0) ||
           error_set(error, EBADMSG, "its Parquet footer is damaged, or has no column");
}

void footer_clear(Footer *footer) {
    g_clear_pointer(&footer->bytes, g_byte_array_unref);
    g_clear_pointer(&footer->names, g_ptr_array_unref);
    g_clear_pointer(&footer->leaves, g_array_unref);
}
