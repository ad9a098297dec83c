/* Rewrites the schema in a Parquet footer, so that DuckDB hands over untouched what it would round
 * or refuse: it cuts INT96, UTC times and times of day to microseconds, fails on a string that is
 * not UTF-8, and misreads a decimal of more than 38 digits. */
#pragma once

#include <stdint.h>

#include "core/error.h"

typedef enum {
    LEAF_PLAIN,
    LEAF_UTC,   /* a timestamp that is now read as one with no zone */
    LEAF_NANOS, /* a time of day that is now read as a count of nanoseconds */
    LEAF_INT96  /* now read as its 12 bytes */
} Leaf;

typedef struct {
    GByteArray *bytes;
    GPtrArray *names; /* of the top columns, which DuckDB would make differ in more than case */
    GArray *leaves;
    bool has_nanos; /* in a type that SQL gets in microseconds */
} Footer;

/* Without `raw`, strings and times keep their types, as SQL needs them to. A fault is EBADMSG. */
bool footer_rewrite(Footer *footer, const uint8_t *bytes, size_t length, bool raw, GError **error);
void footer_clear(Footer *footer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Footer, footer_clear)
