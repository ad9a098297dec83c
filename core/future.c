#include "core/future.h"

#include <stdatomic.h>

#include "core/sync.h"

struct Future {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    atomic_bool done, cancelled;
    void *value;
    GDestroyNotify free_value;
    GError *error;
};

static _Thread_local GiveUp give_up;

Future *future_new(void) {
    Future *future = g_atomic_rc_box_new0(Future);
    pthread_mutex_init(&future->lock, NULL);
    pthread_cond_init(&future->finished, NULL);
    return future;
}

Future *future_ref(Future *future) {
    return g_atomic_rc_box_acquire(future);
}

static void future_clear(void *data) {
    Future *future = data;
    if (future->value && future->free_value)
        future->free_value(future->value);
    g_clear_error(&future->error);
}

void future_unref(Future *future) {
    g_atomic_rc_box_release_full(future, future_clear);
}

void future_finish(Future *future, void *value, GDestroyNotify free_value, GError *error) {
    LOCKED(&future->lock);
    future->value = value;
    future->free_value = free_value;
    future->error = error;
    future->done = true;
    pthread_cond_broadcast(&future->finished);
}

Future *future_new_finished(void *value, GDestroyNotify free_value, GError *error) {
    Future *future = future_new();
    future_finish(future, value, free_value, error);
    return future;
}

bool future_is_cancelled(Future *future) {
    return future->cancelled;
}

bool future_is_done(Future *future) {
    return future->done;
}

static bool finishes_soon(Future *future) {
    LOCKED(&future->lock);
    if (!future->done)
        cond_wait_for(&future->finished, &future->lock, GIVE_UP_POLL_SECONDS);
    return future->done;
}

bool future_wait(Future *future, GError **error) {
    while (!finishes_soon(future))
        if (!future_may_keep_waiting(error))
            return false;
    return !future->error || error_copy(error, future->error);
}

void *future_get(Future *future, GError **error) {
    return future_wait(future, error) ? future->value : NULL;
}

void future_cancel(Future *future) {
    future->cancelled = true;
}

GiveUp future_swap_give_up(GiveUp next) {
    GiveUp before = give_up;
    give_up = next;
    return before;
}

bool future_may_keep_waiting(GError **error) {
    if (give_up.check && give_up.check(give_up.data))
        return error_set(error, EINTR, "interrupted");
    return true;
}

bool future_sleep(double seconds, GError **error) {
    for (double end = clock_now() + seconds, left; (left = end - clock_now()) > 0;) {
        if (!future_may_keep_waiting(error))
            return false;
        g_usleep((gulong)(MIN(left, GIVE_UP_POLL_SECONDS) * G_USEC_PER_SEC));
    }
    return true;
}

GiveUp future_give_up(void) {
    return give_up;
}
