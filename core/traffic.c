#include "core/traffic.h"

#include "core/log.h"
#include "core/object.h"
#include "core/sync.h"

#define WORRYING_SECONDS 5
#define SECONDS_BETWEEN_WARNINGS 60

void traffic_note_retry(Traffic *traffic, const Retry *retry, const GError *cause) {
    double now = clock_now();
    traffic->retries++;
    LOCKED(&traffic->lock);
    traffic->last.time = time_now();
    g_strlcpy(traffic->last.cause, cause->message, LONGEST_CAUSE);
    if (retry->failures == 0 || now < retry->first_failure + WORRYING_SECONDS ||
        (traffic->warned_at > 0 && now < traffic->warned_at + SECONDS_BETWEEN_WARNINGS))
        return;
    traffic->warned_at = now;
    log_warning("a request has been failing for %.0f s, and is still being tried: %s",
                now - retry->first_failure, cause->message);
}

LastRetry traffic_last_retry(Traffic *traffic) {
    LOCKED(&traffic->lock);
    return traffic->last;
}
