/* Cuts CSV text into records and fields. It changes no byte, so it can be tried again. */
#pragma once

#include "tools/watch/rows.h"

typedef struct {
    const char *at, *end;
    bool is_last; /* no more text follows */
    char delimiter;
    uint64_t line; /* that `at` is on, from 1 */

    /* Of the last record. A quoted field is given without its quotes. */
    Value *fields;
    unsigned count, room;
    bool has_quotes, has_doubled_quotes;
} Scanner;

typedef enum { SCAN_RECORD, SCAN_END, SCAN_MORE, SCAN_FAULT } Scanned;

/* After SCAN_MORE or SCAN_FAULT it stays at the start of the record. */
Scanned scanner_next(Scanner *scanner, GError **error);
/* Passes a line whatever is in it. */
Scanned scanner_skip_line(Scanner *scanner);
/* Halves the doubled quotes of the last record, whose fields then lie in `scratch`. */
void scanner_unescape(Scanner *scanner, GString *scratch);
void scanner_clear(Scanner *scanner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scanner, scanner_clear)

/* Whether it has only spaces. */
bool field_is_blank(const Value *field);
/* Whether the last record has only such fields, none of them quoted. */
bool scanner_is_blank(const Scanner *scanner);
