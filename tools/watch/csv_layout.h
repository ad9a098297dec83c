/* Finds a CSV file's delimiter and header from its first lines. What is ambiguous is an error. */
#pragma once

#include "tools/watch/csv_scan.h"

typedef struct {
    char delimiter; /* 0 to find it */
    char likely;    /* by the file's name, or 0 */
    bool has_header;
    bool knows_start; /* the user has said how many lines come before the header */
    uint64_t skip_lines;
    bool pads_rows;
} CsvOptions;

typedef struct {
    char delimiter;
    uint64_t first_line; /* of the header, past any title */
    unsigned used_width; /* up to the last column in which any of those lines has something */
} CsvLayout;

bool csv_layout_find(const Scanner *start, const CsvOptions *options, CsvLayout *layout,
                     GError **error);
