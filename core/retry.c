#include "core/retry.h"

#include <glib.h>

#define FIRST_PAUSE 0.05
/* Short enough that transfers pick up soon after an outage ends. */
#define LONGEST_PAUSE 5.0

bool retry_after_failure(Retry *retry, double now, double *pause) {
    if (retry->failures == 0)
        retry->first_failure = now;
    double left = retry->first_failure + retry->patience - now;
    if (left <= 0)
        return false;
    double ceiling = MIN(FIRST_PAUSE * (1U << MIN(retry->failures, 10)), LONGEST_PAUSE);
    double jittered = g_random_double_range(ceiling / 2, ceiling);
    *pause = MIN(jittered, left);
    retry->failures++;
    return true;
}
