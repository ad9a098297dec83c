/* Turns DuckDB's values into those of records. */
#include "core/object.h"
#include "tools/watch/escape.h"
#include "tools/watch/shape.h"

#define SECONDS_PER_DAY 86400
#define JULIAN_DAY_OF_1970 2440588
#define MOST_DAYS 100000000
#define INT96_BYTES 12
#define SCRATCH_BYTES 63

static char *put_digits(char *out, uint64_t number, int width) {
    char digits[20], *at = digits + sizeof digits;
    for (; number > 0 || width > 0; number /= 10, width--)
        *--at = (char)('0' + number % 10);
    while (at < digits + sizeof digits)
        *out++ = *at++;
    return out;
}

static char *put_signed(char *out, int64_t number, int width) {
    *out = '-';
    return put_digits(out + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number, width);
}

static int64_t floor_divide(int64_t number, int64_t by, int64_t *rest) {
    *rest = number % by + (number % by < 0 ? by : 0);
    return number / by - (number % by < 0);
}

static char *put_date(char *out, int64_t days) {
    struct tm date = {0};
    gmtime_r(&(time_t){days * SECONDS_PER_DAY}, &date);
    int64_t year = date.tm_year + INT64_C(1900);
    *out = '+';
    out = put_signed(out + (year > 9999), year, 4);
    *out = '-';
    out = put_digits(out + 1, (uint64_t)date.tm_mon + 1, 2);
    *out = '-';
    return put_digits(out + 1, (uint64_t)date.tm_mday, 2);
}

/* With no, three, six or nine places. */
static char *put_time(char *out, uint64_t ticks, uint64_t per_second) {
    uint64_t seconds = ticks / per_second,
             fraction = ticks % per_second * (NANOS_PER_SECOND / per_second);
    const uint64_t parts[] = {seconds / 3600, seconds / 60 % 60, seconds % 60};
    for (int i = 0; i < 3; i++) {
        out = put_digits(out, parts[i], 2);
        *out++ = i < 2 ? ':' : '.';
    }
    int places = 9;
    for (; places > 0 && fraction % 1000 == 0; places -= 3)
        fraction /= 1000;
    return places > 0 ? put_digits(out, fraction, places) : out - 1;
}

static char *put_moment(char *out, int64_t days, int64_t ticks, int64_t per_second, bool is_utc) {
    out = put_date(out, days + floor_divide(ticks, per_second * SECONDS_PER_DAY, &ticks));
    *out = 'T';
    out = put_time(out + 1, (uint64_t)ticks, (uint64_t)per_second);
    *out = 'Z';
    return out + is_utc;
}

static Value string_at(const Shape *shape, uint64_t row) {
    const DuckString *string = (const DuckString *)shape->data + row;
    return (Value){string->length <= 12 ? (const char *)string + offsetof(DuckString, start)
                                        : string->bytes,
                   string->length, VALUE_TEXT};
}

static bool is_utf8(Value text) {
    unsigned char any = 0;
    for (size_t i = 0; i < text.length; i++)
        any |= (unsigned char)text.bytes[i];
    /* GLib takes a zero byte for the end. */
    for (const char *at = text.bytes, *end = at + text.length;
         any >= 0x80 && !g_utf8_validate_len(at, (size_t)(end - at), &at); at++)
        if (*at)
            return false;
    return true;
}

static Value bytes_as_text(Value bytes, GString *scratch) {
    if (is_utf8(bytes))
        return bytes;
    g_autofree char *encoded = g_base64_encode((const unsigned char *)bytes.bytes, bytes.length);
    g_string_assign(scratch, encoded);
    return (Value){scratch->str, scratch->len, VALUE_TEXT};
}

static Value named(const char *name, ValueKind kind) {
    return (Value){name, strlen(name), kind};
}

static Value number_from(Value text, GString *scratch) {
    bool is_negative = *text.bytes == '-';
    char first = text.bytes[is_negative];
    if (first == 'n' || first == 'i')
        return named(first == 'n' ? "NaN" : is_negative ? "-Infinity" : "Infinity", VALUE_TEXT);
    /* A decimal with no whole digits lacks the zero that JSON needs. */
    if (first == '.') {
        g_string_printf(scratch, "%s0%.*s", is_negative ? "-" : "", (int)text.length - is_negative,
                        text.bytes + is_negative);
        return (Value){scratch->str, scratch->len, VALUE_LITERAL};
    }
    text.kind = VALUE_LITERAL;
    return text;
}

static char *put_int96(char *out, const Shape *shape, Value bytes, GError **error) {
    struct {
        int64_t nanos;
        int32_t day;
    } raw = {0};
    memcpy(&raw, bytes.bytes, MIN(bytes.length, INT96_BYTES));
    int64_t nanos = GINT64_FROM_LE(raw.nanos),
            days = (int64_t)GINT32_FROM_LE(raw.day) - JULIAN_DAY_OF_1970;
    /* Spark overflows as it writes a year past 287,000, which then looks like one long ago. */
    if (ABS(days) > MOST_DAYS)
        error_set(error, EBADMSG, "an INT96 time is out of range");
    else if (shape->only_micros && (nanos % 1000 != 0 || nanos < 0))
        error_set(error, EBADMSG, "an INT96 time has nanoseconds that --transform cannot keep");
    else
        return put_moment(out, days, nanos, NANOS_PER_SECOND, false);
    return NULL;
}

static char *put_temporal(char *out, const Shape *shape, uint64_t row, GError **error) {
    if (shape->form == FORM_INT96)
        return put_int96(out, shape, string_at(shape, row), error);
    int64_t value = shape->form == FORM_DATE ? ((const int32_t *)shape->data)[row]
                                             : ((const int64_t *)shape->data)[row];
    int64_t endless = shape->form == FORM_DATE ? INT32_MAX : INT64_MAX;
    if (shape->form == FORM_TIME && shape->only_micros && shape->per_second == NANOS_PER_SECOND &&
        value % 1000 != 0) {
        error_set(error, EBADMSG, "a time of day has nanoseconds that --transform cannot keep");
        return NULL;
    }
    if (shape->form == FORM_TIME && value >= 0 && value <= shape->per_second * SECONDS_PER_DAY)
        return put_time(out, (uint64_t)value, (uint64_t)shape->per_second);
    if (shape->form == FORM_TIME) {
        error_set(error, EBADMSG, "a time of day is out of range");
        return NULL;
    }
    if (value == endless || value == -endless)
        return stpcpy(out, value > 0 ? "Infinity" : "-Infinity");
    return shape->form == FORM_DATE ? put_date(out, value)
                                    : put_moment(out, 0, value, shape->per_second, shape->is_utc);
}

static void append_escaped(GString *json, const char *text, size_t length) {
    size_t start = json->len;
    g_string_set_size(json, start + ESCAPED_BYTES(length));
    g_string_truncate(json, (size_t)(escape_json(json->str + start, text, length) - json->str));
}

/* NOLINTBEGIN(misc-no-recursion): types nest, as deep as the footer's limit or DuckDB's. */
static bool append_nested(GString *json, const Shape *shape, uint64_t row, GError **error);

static bool is_null(const Shape *shape, uint64_t row) {
    return shape->validity && !(shape->validity[row / 64] >> row % 64 & 1);
}

/* A key is a string, whatever its type. */
static bool append_member(GString *json, const Shape *shape, uint64_t row, bool is_key,
                          GError **error) {
    if (shape->children && !is_key && !is_null(shape, row))
        return append_nested(json, shape, row, error);
    g_autoptr(GString) scratch = g_string_sized_new(SCRATCH_BYTES);
    Value value;
    if (!shape_read(shape, row, scratch, &value, error))
        return false;
    if (value.kind == VALUE_NULL)
        value = named("null", VALUE_LITERAL);
    if (value.kind == VALUE_TEXT || is_key)
        append_escaped(json, value.bytes, value.length);
    else
        g_string_append_len(json, value.bytes, (gssize)value.length);
    return true;
}

static bool append_nested(GString *json, const Shape *shape, uint64_t row, GError **error) {
    Shape **children = (Shape **)shape->children->pdata;
    DuckSpan span = shape->form == FORM_STRUCT ? (DuckSpan){0, shape->children->len}
                                               : ((const DuckSpan *)shape->data)[row];
    g_string_append_c(json, shape->form == FORM_LIST ? '[' : '{');
    for (uint64_t i = span.offset; i < span.offset + span.length; i++) {
        if (i > span.offset)
            g_string_append_c(json, ',');
        if (shape->form == FORM_STRUCT)
            append_escaped(json, children[i]->name, strlen(children[i]->name));
        else if (!append_member(json, children[0], i, shape->form == FORM_MAP, error))
            return false;
        if (shape->form == FORM_LIST)
            continue;
        g_string_append_c(json, ':');
        if (shape->form == FORM_STRUCT ? !append_member(json, children[i], row, false, error)
                                       : !append_member(json, children[1], i, false, error))
            return false;
    }
    g_string_append_c(json, shape->form == FORM_LIST ? ']' : '}');
    return true;
}

bool shape_read(const Shape *shape, uint64_t row, GString *scratch, Value *value, GError **error) {
    if (is_null(shape, row)) {
        *value = (Value){"", 0, VALUE_NULL};
    } else if (shape->children) {
        if (!append_nested(g_string_truncate(scratch, 0), shape, row, error))
            return false;
        *value = (Value){scratch->str, scratch->len, VALUE_TEXT};
    } else if (shape->form == FORM_BOOLEAN) {
        *value = named(((const uint8_t *)shape->data)[row] ? "true" : "false", VALUE_LITERAL);
    } else if (shape->form == FORM_NUMBER) {
        *value = number_from(string_at(shape, row), scratch);
    } else if (shape->form == FORM_TEXT || shape->form == FORM_BYTES) {
        *value = shape->form == FORM_TEXT ? string_at(shape, row)
                                          : bytes_as_text(string_at(shape, row), scratch);
    } else {
        bool is_integer = shape->form == FORM_INTEGER;
        char *start = scratch->allocated_len > SCRATCH_BYTES
                          ? scratch->str
                          : g_string_set_size(scratch, SCRATCH_BYTES)->str;
        char *end = is_integer ? put_signed(start, ((const int64_t *)shape->data)[row], 1)
                               : put_temporal(start, shape, row, error);
        if (!end)
            return false;
        *value = (Value){start, (size_t)(end - start), is_integer ? VALUE_LITERAL : VALUE_TEXT};
    }
    return true;
}
/* NOLINTEND(misc-no-recursion) */
