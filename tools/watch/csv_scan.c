#include "tools/watch/csv_scan.h"

#include <inttypes.h>

/* Marks a field as one whose quotes are still doubled. */
#define VALUE_ESCAPED VALUE_LITERAL

static uint64_t count_lines(const char *at, const char *end) {
    uint64_t lines = 0;
    for (; at < end; at++)
        lines += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    return lines;
}

/* Gives the closing quote, or NULL. */
static const char *find_closing(const char *at, const char *end, bool *doubled) {
    while ((at = memchr(at, '"', (size_t)(end - at))) && at + 1 < end && at[1] == '"') {
        *doubled = true;
        at += 2;
    }
    return at;
}

/* `at` is on the line's end. NULL if a line feed may be yet to come. */
static const char *pass_line_end(const Scanner *scanner, const char *at) {
    if (at == scanner->end || (*at == '\r' && at + 1 == scanner->end))
        return scanner->is_last ? scanner->end : NULL;
    return at + 1 + (*at == '\r' && at[1] == '\n');
}

static Scanned fault(const Scanner *scanner, const char *at, const char *cause, GError **error) {
    error_set(error, EBADMSG, "line %" PRIu64 " %s", scanner->line + count_lines(scanner->at, at),
              cause);
    return SCAN_FAULT;
}

Scanned scanner_next(Scanner *scanner, GError **error) {
    const char *at = scanner->at, *end = scanner->end, delimiter = scanner->delimiter;
    if (at == end)
        return scanner->is_last ? SCAN_END : SCAN_MORE;
    uint64_t lines = 1;
    scanner->count = 0;
    scanner->has_quotes = scanner->has_doubled_quotes = false;
    for (;; at++) {
        if (scanner->count == MOST_COLUMNS)
            return fault(scanner, at, "has more than " G_STRINGIFY(MOST_COLUMNS) " fields", error);
        if (scanner->count == scanner->room)
            scanner->fields =
                g_renew(Value, scanner->fields, scanner->room = scanner->room * 2 + 16);
        Value *field = &scanner->fields[scanner->count++];
        const char *start = at;
        if (at < end && *at == '"') {
            bool doubled = false;
            const char *closing = find_closing(start + 1, end, &doubled);
            if (!closing)
                return scanner->is_last
                           ? fault(scanner, start, "opens a quote that is never closed", error)
                           : SCAN_MORE;
            *field = (Value){start + 1, (size_t)(closing - start - 1),
                             doubled ? VALUE_ESCAPED : VALUE_TEXT};
            scanner->has_quotes = true;
            scanner->has_doubled_quotes |= doubled;
            lines += count_lines(start, closing);
            at = closing + 1;
            if (at < end && *at != delimiter && *at != '\n' && *at != '\r')
                return fault(scanner, at,
                             "has text after a closing quote; a quote inside quotes must be "
                             "doubled, or --delimiter is another",
                             error);
        } else {
            while (at < end && *at != delimiter &&
                   ((unsigned char)*at > '\r' || (*at != '\n' && *at != '\r')))
                at++;
            *field = (Value){start, (size_t)(at - start), VALUE_TEXT};
        }
        if (at == end || *at != delimiter)
            break;
    }
    if (!(at = pass_line_end(scanner, at)))
        return SCAN_MORE;
    scanner->at = at;
    scanner->line += lines;
    return SCAN_RECORD;
}

Scanned scanner_skip_line(Scanner *scanner) {
    const char *at = scanner->at;
    if (at == scanner->end && scanner->is_last)
        return SCAN_END;
    while (at < scanner->end && *at != '\n' && *at != '\r')
        at++;
    if (!(at = pass_line_end(scanner, at)))
        return SCAN_MORE;
    scanner->at = at;
    scanner->line++;
    return SCAN_RECORD;
}

void scanner_unescape(Scanner *scanner, GString *scratch) {
    const Value *last = &scanner->fields[scanner->count - 1];
    g_string_set_size(scratch, (size_t)(last->bytes + last->length - scanner->fields[0].bytes));
    char *out = scratch->str;
    for (Value *field = scanner->fields; field <= last; field++) {
        if (field->kind != VALUE_ESCAPED)
            continue;
        char *start = out;
        for (size_t i = 0; i < field->length; i += field->bytes[i] == '"' ? 2 : 1)
            *out++ = field->bytes[i];
        *field = (Value){start, (size_t)(out - start), VALUE_TEXT};
    }
}

void scanner_clear(Scanner *scanner) {
    g_clear_pointer(&scanner->fields, g_free);
}

bool field_is_blank(const Value *field) {
    for (size_t i = 0; i < field->length; i++)
        if (field->bytes[i] != ' ' && field->bytes[i] != '\t')
            return false;
    return true;
}

bool scanner_is_blank(const Scanner *scanner) {
    for (unsigned i = 0; i < scanner->count; i++)
        if (!field_is_blank(&scanner->fields[i]))
            return false;
    return !scanner->has_quotes;
}
