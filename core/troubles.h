/* The process's last errors and warnings, kept for `hourfs status`. Safe from any thread. */
#pragma once

#include "core/object.h"

typedef struct {
    int64_t time; /* of the last repeat, in nanoseconds since 1970 */
    bool is_error;
    char *path; /* the file that it is about, or NULL */
    char *message;
    unsigned repeats;
} Trouble;

typedef struct {
    uint64_t errors, warnings;
} TroubleCounts;

void troubles_add(bool is_error, const char *path, const char *message);
/* Lends each to `visit`, the oldest first, and gives how many there have ever been. */
TroubleCounts troubles_visit(void (*visit)(void *data, const Trouble *trouble), void *data);
