/* Reads a CSV file. No row is dropped without a word, and a fault names its line. */
#pragma once

#include "tools/watch/csv_layout.h"
#include "tools/watch/input.h"

#define LARGEST_RECORD (16 * MIB)

/* `name` is for the log. A fault in the file is EBADMSG. */
bool csv_read(Input *input, const CsvOptions *options, const char *name, Rows *rows,
              GError **error);
