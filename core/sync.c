#include "core/sync.h"

#include <signal.h>
#include <stdatomic.h>

pthread_t thread_start(const char *name, void *(*run)(void *), void *data) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        g_error("cannot start the %s thread: %s", name, g_strerror(failure));
    pthread_setname_np(thread, name);
    return thread;
}

typedef struct {
    GPtrArray *items;
    GFunc job;
    void *data;
    atomic_uint next;
} Batch;

static void *work_through(void *data) {
    Batch *batch = data;
    for (unsigned index; (index = batch->next++) < batch->items->len;)
        batch->job(batch->items->pdata[index], batch->data);
    return NULL;
}

void parallel_for_each(GPtrArray *items, unsigned threads, GFunc job, void *data) {
    Batch batch = {items, job, data, 0};
    threads = MIN(threads, items->len);
    g_autofree pthread_t *started = g_new(pthread_t, threads);
    for (unsigned i = 0; i < threads; i++)
        started[i] = thread_start("batch", work_through, &batch);
    for (unsigned i = 0; i < threads; i++)
        pthread_join(started[i], NULL);
}
