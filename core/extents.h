/* A set of byte ranges, kept sorted and merged. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
} Extent;

typedef GArray Extents;

Extents *extents_new(void);
void extents_add(Extents *extents, Extent added);
/* Removes everything from `end` on. */
void extents_cut(Extents *extents, uint64_t end);
/* Finds the first stretch of `within` that is not in the set. */
bool extents_find_gap(const Extents *extents, Extent within, Extent *gap);
