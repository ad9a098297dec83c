/* When to try a failed request again: jittered, growing pauses until its patience runs out. */
#pragma once

#include <stdbool.h>

typedef struct {
    double patience; /* seconds, counted from the first failure */
    double first_failure;
    unsigned failures;
} Retry;

/* Records a failure at `now`. Gives the pause before the next attempt, or false to give up. */
bool retry_after_failure(Retry *retry, double now, double *pause);
