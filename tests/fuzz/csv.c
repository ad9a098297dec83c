/* Any bytes give an error that names a line, or rows of one width in UTF-8. */
#include "tools/watch/csv.h"

#include "tests/fuzz/bytes.h"
#include "tests/fuzz/target.h"

typedef struct {
    Rows rows;
    unsigned width;
} Check;

static bool begin(Rows *rows, const Column *columns, unsigned count, GError **error) {
    for (unsigned i = 0; i < count; i++)
        g_assert(g_utf8_validate(columns[i].name, -1, NULL));
    ((Check *)rows)->width = count;
    return true;
}

static bool add(Rows *rows, const Value *values, GError **error) {
    g_assert(((Check *)rows)->width > 0);
    for (const Value *value = values; value < values + ((Check *)rows)->width; value++)
        g_assert(value->kind != VALUE_LITERAL &&
                 g_utf8_validate_len(value->bytes, value->length, NULL));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    if (length == 0)
        return 0;
    CsvOptions options = {.has_header = !(*bytes & 1),
                          .pads_rows = *bytes & 2,
                          .delimiter = *bytes & 4 ? ';' : '\0',
                          .knows_start = *bytes & 8,
                          .skip_lines = *bytes & 8 ? *bytes >> 6 : 0};
    Bytes input = bytes_as_input(bytes + 1, length - 1, length);
    Check check = {{begin, add}};
    g_autoptr(GError) error = NULL;
    bool is_read = csv_read(&input.input, &options, "fuzz", &check.rows, &error);
    g_assert(is_read ? !error : error_code(error) == EBADMSG && strstr(error->message, "line "));
    return 0;
}
