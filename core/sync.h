/* Scoped locks and waits. These are pthreads because ThreadSanitizer cannot see GLib's. */
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

static inline pthread_mutex_t *lock_enter(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_leave(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

/* Holds the mutex to the end of the enclosing block. */
#define LOCKED(mutex)                                                                              \
    __attribute__((cleanup(lock_leave), unused)) pthread_mutex_t *G_PASTE(held_, __LINE__) =       \
        lock_enter(mutex)

/* Seconds on a clock that never steps. */
static inline double clock_now(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static inline void cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *mutex, double seconds) {
    double until = clock_now() + seconds;
    struct timespec at = {(time_t)until, (long)((until - (double)(time_t)until) * 1e9)};
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &at);
}

/* The thread blocks all signals, so that they reach the one that waits for them. Like GLib on a
 * failed allocation, this aborts if the system has no thread to give. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *data);

/* Runs `job` on each item, on up to `threads` threads, and returns when all are done. */
void parallel_for_each(GPtrArray *items, unsigned threads, GFunc job, void *data);
