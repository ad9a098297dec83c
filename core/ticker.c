#include "core/ticker.h"

#include "core/sync.h"

struct Ticker {
    double seconds;
    void (*tick)(void *data, unsigned count);
    void *data;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool stopping;
    pthread_t thread;
};

static bool await_tick(Ticker *ticker) {
    LOCKED(&ticker->lock);
    if (!ticker->stopping)
        cond_wait_for(&ticker->stopped, &ticker->lock, ticker->seconds);
    return !ticker->stopping;
}

static void *run(void *data) {
    Ticker *ticker = data;
    for (unsigned count = 0; count == 0 || await_tick(ticker); count++)
        ticker->tick(ticker->data, count);
    return NULL;
}

Ticker *ticker_start(const char *name, double seconds, void (*tick)(void *data, unsigned count),
                     void *data) {
    Ticker *ticker = g_new(Ticker, 1);
    *ticker = (Ticker){seconds, tick, data, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    ticker->thread = thread_start(name, run, ticker);
    return ticker;
}

static void ask_to_stop(Ticker *ticker) {
    LOCKED(&ticker->lock);
    ticker->stopping = true;
    pthread_cond_signal(&ticker->stopped);
}

void ticker_stop(Ticker *ticker) {
    ask_to_stop(ticker);
    pthread_join(ticker->thread, NULL);
    g_free(ticker);
}
