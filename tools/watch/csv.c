#include "tools/watch/csv.h"

#include <inttypes.h>

#include "core/log.h"

#define SAMPLE_BYTES (256 * KIB)
#define LEAST_ROOM 16
#define GZIP_MAGIC "\x1f\x8b"
#define BOM "\xef\xbb\xbf"

typedef struct {
    Input *input;
    CsvOptions options;
    Scanner scanner;
    char *text;
    size_t size;
    GString *scratch;
    uint64_t line; /* of the last record */
    unsigned width;
    uint64_t blank_rows;
} Csv;

static void csv_clear(Csv *csv) {
    scanner_clear(&csv->scanner);
    g_string_free(csv->scratch, true);
    g_free(csv->text);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Csv, csv_clear)

/* Fills the whole buffer, so that a long record is scanned only a few times. */
static bool read_more(Csv *csv, GError **error) {
    Scanner *scanner = &csv->scanner;
    size_t length = (size_t)(scanner->end - scanner->at);
    if (length > LARGEST_RECORD)
        return error_set(error, EBADMSG,
                         "the record on line %" PRIu64
                         " has more than %d MiB; is a quote not closed?",
                         scanner->line, (int)(LARGEST_RECORD / MIB));
    memmove(csv->text, scanner->at, length);
    if (length > csv->size / 2)
        csv->text =
            g_realloc(csv->text, csv->size = MIN(csv->size * 2, LARGEST_RECORD + 2 * LEAST_ROOM));
    while (!scanner->is_last && csv->size - length >= LEAST_ROOM) {
        ssize_t got = csv->input->read(csv->input, csv->text + length, csv->size - length, error);
        if (got < 0)
            return false;
        length += (size_t)got;
        scanner->is_last = got == 0;
    }
    scanner->at = csv->text;
    scanner->end = csv->text + length;
    return true;
}

static bool is_plain_ascii(const char *at, const char *end) {
    unsigned char odd = 0;
    for (; at < end; at++)
        odd |= (unsigned char)(*at | (*at - 1));
    return odd < 0x80;
}

static bool is_not_text(uint64_t line, GError **error) {
    return error_set(error, EBADMSG,
                     "line %" PRIu64
                     " is not UTF-8 text; give --encoding, such as windows-1252 or utf-16",
                     line);
}

static bool check_text(const char *at, const char *end, uint64_t line, GError **error) {
    return is_plain_ascii(at, end) || g_utf8_validate_len(at, (size_t)(end - at), NULL) ||
           is_not_text(line, error);
}

/* Passes over blank rows. */
static Scanned next_record(Csv *csv, GError **error) {
    for (Scanner *scanner = &csv->scanner;;) {
        const char *start = scanner->at;
        csv->line = scanner->line;
        Scanned scanned = scanner_next(scanner, error);
        if (scanned == SCAN_MORE && read_more(csv, error))
            continue;
        if (scanned != SCAN_RECORD)
            return scanned == SCAN_END ? SCAN_END : SCAN_FAULT;
        if (scanner_is_blank(scanner)) {
            csv->blank_rows += csv->width > 0 && scanner->count >= csv->width;
            continue;
        }
        if (!check_text(start, scanner->at, csv->line, error))
            return SCAN_FAULT;
        if (scanner->has_doubled_quotes)
            scanner_unescape(scanner, csv->scratch);
        return SCAN_RECORD;
    }
}

static bool skip_to(Csv *csv, uint64_t line, GError **error) {
    for (Scanned scanned = SCAN_RECORD; csv->scanner.line < line && scanned != SCAN_END;)
        if ((scanned = scanner_skip_line(&csv->scanner)) == SCAN_MORE && !read_more(csv, error))
            return false;
    return true;
}

/* Excel's way to state the delimiter. */
static void take_sep_line(Csv *csv) {
    Scanner *scanner = &csv->scanner;
    const char *at = scanner->at;
    if (scanner->end - at < 6 || g_ascii_strncasecmp(at, "sep=", 4) != 0 || !at[4] ||
        !strchr(",;\t|", at[4]) || (at[5] != '\r' && at[5] != '\n'))
        return;
    if (!csv->options.delimiter)
        csv->options.delimiter = at[4];
    scanner_skip_line(scanner);
}

static bool find_start(Csv *csv, const char *name, CsvLayout *layout, GError **error) {
    Scanner *scanner = &csv->scanner;
    if (!read_more(csv, error))
        return false;
    size_t length = (size_t)(scanner->end - scanner->at);
    if (length >= strlen(BOM) && memcmp(scanner->at, BOM, strlen(BOM)) == 0)
        scanner->at += strlen(BOM);
    if (length >= 2 && memcmp(scanner->at, GZIP_MAGIC, 2) == 0)
        return error_set(error, EBADMSG, "line 1 starts as gzip does; the name must end in .gz");
    /* Before the layout, whose complaints about such a file would mislead. */
    if (memchr(csv->text, 0, MIN(length, 100)))
        return is_not_text(1, error);
    take_sep_line(csv);
    if (!skip_to(csv, csv->options.skip_lines + 1, error) || !read_more(csv, error))
        return false;
    /* So that even a very wide header is in the sample. */
    while (!scanner->is_last && !memchr(scanner->at, '\n', (size_t)(scanner->end - scanner->at)) &&
           csv->size < LARGEST_RECORD / 4)
        if (!read_more(csv, error))
            return false;
    if (!csv_layout_find(scanner, &csv->options, layout, error))
        return false;
    if (layout->first_line > scanner->line)
        log_warning("'%s': what stands above line %" PRIu64 " is taken for a title, and left out",
                    name, layout->first_line);
    scanner->delimiter = layout->delimiter;
    return skip_to(csv, layout->first_line, error);
}

static bool begin(Csv *csv, const CsvLayout *layout, Rows *rows, GError **error) {
    const Scanner *first = &csv->scanner;
    bool has_header = csv->options.has_header;
    csv->width = first->count;
    /* A delimiter at the end of every line makes no column. */
    while (has_header && csv->width > MAX(layout->used_width, 1) &&
           field_is_blank(&first->fields[csv->width - 1]))
        csv->width--;
    g_auto(GStrv) names = g_new0(char *, csv->width + 1);
    g_autofree Column *columns = g_new(Column, csv->width);
    for (unsigned i = 0; i < csv->width; i++) {
        names[i] =
            g_strstrip(g_strndup(first->fields[i].bytes, has_header ? first->fields[i].length : 0));
        columns[i] = (Column){names[i], "text"};
    }
    return rows->begin(rows, columns, csv->width, error);
}

static bool fit_width(Csv *csv, GError **error) {
    Scanner *scanner = &csv->scanner;
    unsigned used = scanner->count;
    while (used > csv->width && scanner->fields[used - 1].length == 0)
        used--;
    if (used > csv->width || (used < csv->width && !csv->options.pads_rows))
        return error_set(
            error, EBADMSG, "line %" PRIu64 " has %u fields, not %u like the %s; %s", csv->line,
            scanner->count, csv->width, csv->options.has_header ? "header" : "first",
            used < csv->width ? "--pad-rows takes the missing ones as null"
                              : "check its quotes, --delimiter, and --skip-lines for a title");
    for (; used < csv->width; used++)
        scanner->fields[used] = (Value){"", 0, VALUE_NULL};
    return true;
}

static bool add_row(Csv *csv, Rows *rows, GError **error) {
    if (csv->scanner.count != csv->width && !fit_width(csv, error))
        return false;
    return rows->add(rows, csv->scanner.fields, error) ||
           error_prefix(error, "line %" PRIu64 ": ", csv->line);
}

bool csv_read(Input *input, const CsvOptions *options, const char *name, Rows *rows,
              GError **error) {
    g_auto(Csv) csv = {input, *options, .text = g_malloc(SAMPLE_BYTES), .size = SAMPLE_BYTES,
                       .scratch = g_string_new(NULL)};
    csv.scanner = (Scanner){csv.text, csv.text, .line = 1};
    CsvLayout layout;
    Scanned scanned =
        find_start(&csv, name, &layout, error) ? next_record(&csv, error) : SCAN_FAULT;
    if (scanned == SCAN_RECORD && (!begin(&csv, &layout, rows, error) ||
                                   (!options->has_header && !add_row(&csv, rows, error))))
        return false;
    while (scanned == SCAN_RECORD && (scanned = next_record(&csv, error)) == SCAN_RECORD)
        if (!add_row(&csv, rows, error))
            return false;
    if (scanned == SCAN_END && csv.blank_rows > 0)
        log_info("'%s': %" PRIu64 " empty rows are left out", name, csv.blank_rows);
    return scanned == SCAN_END;
}
