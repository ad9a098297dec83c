#include "core/workers.h"

#include "core/sync.h"

#define IDLE_SECONDS 10.0

typedef struct {
    void (*run)(void *data);
    void *data;
} Task;

struct Workers {
    const char *name;
    unsigned most_threads;
    pthread_mutex_t lock;
    pthread_cond_t added, ended;
    GQueue tasks;
    unsigned threads, idle;
    bool closing;
    pthread_t last_ended; /* not joined yet, or 0 */
};

Workers *workers_new(const char *name, unsigned most_threads) {
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){name, most_threads, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                         PTHREAD_COND_INITIALIZER};
    return workers;
}

/* NULL tells the thread to end, and it is no longer counted. It then has to join `earlier`. */
static Task *take_task(Workers *workers, pthread_t *earlier) {
    LOCKED(&workers->lock);
    double patience = clock_now() + IDLE_SECONDS;
    workers->idle++;
    while (workers->tasks.length == 0 && !workers->closing && clock_now() < patience)
        cond_wait_for(&workers->added, &workers->lock, IDLE_SECONDS);
    workers->idle--;
    if (workers->tasks.length > 0)
        return g_queue_pop_head(&workers->tasks);
    *earlier = workers->last_ended;
    workers->last_ended = pthread_self();
    if (--workers->threads == 0)
        pthread_cond_signal(&workers->ended);
    return NULL;
}

/* Were it detached, a thread could still be in OpenSSL's destructors while the process exits. */
static void *work(void *workers) {
    pthread_t earlier = 0;
    for (Task *task; (task = take_task(workers, &earlier)); g_free(task))
        task->run(task->data);
    if (earlier)
        pthread_join(earlier, NULL);
    return NULL;
}

void workers_add(Workers *workers, void (*run)(void *data), void *data) {
    LOCKED(&workers->lock);
    g_queue_push_tail(&workers->tasks, g_memdup2(&(Task){run, data}, sizeof(Task)));
    if (workers->tasks.length > workers->idle && workers->threads < workers->most_threads) {
        workers->threads++;
        thread_start(workers->name, work, workers);
    }
    pthread_cond_signal(&workers->added);
}

static void finish(Workers *workers) {
    LOCKED(&workers->lock);
    workers->closing = true;
    pthread_cond_broadcast(&workers->added);
    while (workers->threads > 0)
        pthread_cond_wait(&workers->ended, &workers->lock);
}

void workers_free(Workers *workers) {
    finish(workers);
    if (workers->last_ended)
        pthread_join(workers->last_ended, NULL);
    g_free(workers);
}
