/* Runs many HTTP exchanges at once over reused connections, on threads of its own. */
#pragma once

#include "core/future.h"
#include "s3/exchange.h"

typedef struct Http Http;
typedef struct HttpJob HttpJob;

/* The callbacks run on a transport thread, so they must not block. */
struct HttpJob {
    Exchange exchange;
    bool bulk;            /* it is part of a large transfer, and yields to requests that are not */
    bool must_not_double; /* a repeat must not race with an attempt whose body is out */
    Future *future;       /* cancelling it stops the job */

    /* Before each attempt: fills in the exchange's URL and headers. */
    void (*prepare)(HttpJob *job);
    /* After each attempt: returns the pause before another, or a negative number for none. */
    double (*review)(HttpJob *job);
    /* Once, last. The job is the owner's again. */
    void (*finish)(HttpJob *job, bool cancelled);

    /* Private */
    double not_before, began;
    bool was_overtaken;
};

Http *http_new(unsigned concurrency);
/* Cancels whatever is still running. */
void http_free(Http *http);

/* Safe from any thread, a callback's too. */
void http_submit(Http *http, HttpJob *job);
