/* Text as JSON and as the text format of PostgreSQL's COPY have it. */
#pragma once

#include <stddef.h>

#define COPY_NULL "\\N"

/* What either may take for `length` bytes, with its quotes. */
#define ESCAPED_BYTES(length) ((length)*6 + 2)

/* Both give the end of what they wrote. */
char *escape_json(char *out, const char *text, size_t length);
char *escape_copy(char *out, const char *text, size_t length);
