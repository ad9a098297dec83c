/* Loads a library that only some uses need, so that the others run without it. */
#pragma once

#include "core/error.h"

typedef struct {
    const char *name;
    void *slot; /* of a pointer to the function */
} Symbol;

/* Takes the first of the `files`, which end with NULL, that can be loaded. */
bool library_load(const char *const *files, const Symbol *symbols, size_t count, GError **error);
