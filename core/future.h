/* The result of a request that a transport is still working on: the one thing that joins blocking
 * callers to asynchronous transports. Reference counted, and safe from any thread. */
#pragma once

#include "core/error.h"

typedef struct Future Future;

Future *future_new(void);
Future *future_ref(Future *future);
void future_unref(Future *future);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Future, future_unref)

/* For the transport, once. The future takes over `value` and `error`; either may be NULL. */
void future_finish(Future *future, void *value, GDestroyNotify free_value, GError *error);
Future *future_new_finished(void *value, GDestroyNotify free_value, GError *error);
bool future_is_cancelled(Future *future);

bool future_is_done(Future *future);
bool future_wait(Future *future, GError **error);
/* Waits, and lends the value for as long as the future lives. NULL on failure. */
void *future_get(Future *future, GError **error);
/* Asks the transport to stop early. The future still finishes, perhaps with ECANCELED. */
void future_cancel(Future *future);

/* While a check is set, this thread's waits poll it and fail with EINTR once it returns true. */
typedef struct {
    bool (*check)(void *data);
    void *data;
} GiveUp;
/* Gives the one that was set before. */
GiveUp future_swap_give_up(GiveUp next);
/* For other waits that should end the same way: false, with EINTR, if it is time to give up. */
bool future_may_keep_waiting(GError **error);
bool future_sleep(double seconds, GError **error);
/* This thread's check, to hand to threads that work for it. */
GiveUp future_give_up(void);
#define GIVE_UP_POLL_SECONDS 0.1
