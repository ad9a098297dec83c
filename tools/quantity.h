/* Numbers with units, as people type them on a command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *suffixes; /* separated by spaces, in lower case */
    uint64_t factor;
} Unit;

typedef struct {
    const char *example;
    unsigned base;
    uint64_t bare_factor; /* for a number with no unit */
    const Unit *units;    /* ends with an empty one */
} Quantity;

extern const Quantity quantity_count, quantity_octal;
extern const Quantity quantity_size; /* in bytes; K, KB and KiB are all 1024 */
extern const Quantity quantity_time; /* in milliseconds; a bare number is seconds */

bool quantity_parse(const Quantity *quantity, const char *text, uint64_t *value);
