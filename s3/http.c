#include "s3/http.h"

#include <stdatomic.h>

#include "core/sync.h"

/* One thread can only do so much TLS and copying. */
#define MOST_LOOPS 8
#define CANCEL_POLL_MS 50
#define IDLE_POLL_MS 60000

/* A thread with its own connections. */
typedef struct {
    Http *http;
    pthread_t thread;
    CURLM *multi;

    /* Under the Http's lock */
    GQueue inbox;
    unsigned bulk_jobs;

    /* The thread's own */
    GPtrArray *running, *spare; /* of easy handles */
    GQueue pausing;             /* jobs that wait for another attempt; they hold no slot */
} Loop;

struct Http {
    unsigned concurrency, loop_count;
    Loop loops[MOST_LOOPS];
    atomic_bool stopping;

    pthread_mutex_t lock;
    GQueue waiting, waiting_bulk;
    unsigned jobs, bulk_jobs; /* that hold a slot */
};

/* Small requests all go to the first loop, where they find a warm connection. */
static Loop *choose_loop_locked(Http *http, const HttpJob *job) {
    Loop *chosen = &http->loops[0];
    for (unsigned i = 1; job->bulk && i < http->loop_count; i++)
        if (http->loops[i].bulk_jobs < chosen->bulk_jobs)
            chosen = &http->loops[i];
    return chosen;
}

static void dispatch_locked(Http *http) {
    /* A quarter of the slots is kept from bulk transfers, so that `ls` stays quick beside them. */
    unsigned bulk_limit = http->concurrency - http->concurrency / 4;
    while (http->jobs < http->concurrency) {
        /* Bulk goes first while none runs, or a flood of small requests would starve it. */
        HttpJob *job = http->bulk_jobs == 0 ? g_queue_pop_head(&http->waiting_bulk) : NULL;
        job = job ? job : g_queue_pop_head(&http->waiting);
        if (!job && http->bulk_jobs < bulk_limit)
            job = g_queue_pop_head(&http->waiting_bulk);
        if (!job)
            return;
        Loop *loop = choose_loop_locked(http, job);
        http->jobs++;
        http->bulk_jobs += job->bulk;
        loop->bulk_jobs += job->bulk;
        g_queue_push_tail(&loop->inbox, job);
        if (loop->inbox.length == 1)
            curl_multi_wakeup(loop->multi);
    }
}

void http_submit(Http *http, HttpJob *job) {
    if (http->stopping) {
        job->finish(job, true);
        return;
    }
    LOCKED(&http->lock);
    g_queue_push_tail(job->bulk ? &http->waiting_bulk : &http->waiting, job);
    dispatch_locked(http);
}

static void release_slot(Loop *loop, const HttpJob *job) {
    Http *http = loop->http;
    LOCKED(&http->lock);
    http->jobs--;
    http->bulk_jobs -= job->bulk;
    loop->bulk_jobs -= job->bulk;
    dispatch_locked(http);
}

static bool is_cancelled(const Loop *loop, const HttpJob *job) {
    return loop->http->stopping || future_is_cancelled(job->future);
}

static HttpJob *job_of(CURL *handle) {
    char *job = NULL;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &job);
    return (HttpJob *)(void *)job;
}

static HttpJob *next_arrival(Loop *loop) {
    LOCKED(&loop->http->lock);
    return g_queue_pop_head(&loop->inbox);
}

static void start_arrivals(Loop *loop) {
    for (HttpJob *job; (job = next_arrival(loop));) {
        if (is_cancelled(loop, job)) {
            release_slot(loop, job);
            job->finish(job, true);
            continue;
        }
        CURL *handle = loop->spare->len > 0
                           ? g_ptr_array_steal_index(loop->spare, loop->spare->len - 1)
                           : curl_easy_init();
        job->prepare(job);
        exchange_attach(&job->exchange, handle);
        curl_easy_setopt(handle, CURLOPT_PRIVATE, job);
        curl_multi_add_handle(loop->multi, handle);
        g_ptr_array_add(loop->running, handle);
    }
}

static HttpJob *detach(Loop *loop, CURL *handle) {
    HttpJob *job = job_of(handle);
    curl_multi_remove_handle(loop->multi, handle);
    curl_easy_reset(handle);
    g_ptr_array_remove_fast(loop->running, handle);
    g_ptr_array_add(loop->spare, handle);
    release_slot(loop, job);
    return job;
}

static void collect_finished(Loop *loop) {
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &left));) {
        CURLcode result = message->data.result;
        HttpJob *job = detach(loop, message->easy_handle);
        job->exchange.result = result;
        double pause = job->review(job);
        if (pause < 0) {
            job->finish(job, false);
            continue;
        }
        job->not_before = clock_now() + pause;
        g_queue_push_tail(&loop->pausing, job);
    }
}

static void stop_cancelled(Loop *loop) {
    for (unsigned i = loop->running->len; i-- > 0;) {
        HttpJob *job = job_of(loop->running->pdata[i]);
        const Exchange *exchange = &job->exchange;
        /* Hanging up does not undo a body that is out: it could take effect after an abort. */
        bool delivered = exchange->content && exchange->sent == buffer_length(exchange->content);
        if (!is_cancelled(loop, job) || (delivered && !loop->http->stopping))
            continue;
        detach(loop, loop->running->pdata[i]);
        job->finish(job, true);
    }
}

static void resume_paused(Loop *loop) {
    for (unsigned count = loop->pausing.length; count > 0; count--) {
        HttpJob *job = g_queue_pop_head(&loop->pausing);
        if (is_cancelled(loop, job))
            job->finish(job, true);
        else if (job->not_before <= clock_now())
            http_submit(loop->http, job);
        else
            g_queue_push_tail(&loop->pausing, job);
    }
}

static void turn(Loop *loop) {
    int running;
    start_arrivals(loop);
    stop_cancelled(loop);
    curl_multi_perform(loop->multi, &running);
    collect_finished(loop);
    resume_paused(loop);
}

static void *run_loop(void *data) {
    Loop *loop = data;
    while (!loop->http->stopping) {
        turn(loop);
        bool busy = loop->running->len > 0 || loop->pausing.length > 0;
        curl_multi_poll(loop->multi, NULL, 0, busy ? CANCEL_POLL_MS : IDLE_POLL_MS, NULL);
    }
    return NULL;
}

Http *http_new(unsigned concurrency) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    Http *http = g_new0(Http, 1);
    http->concurrency = concurrency;
    http->loop_count = CLAMP(MIN(g_get_num_processors(), concurrency), 1, MOST_LOOPS);
    pthread_mutex_init(&http->lock, NULL);
    for (Loop *loop = http->loops; loop < http->loops + http->loop_count; loop++) {
        loop->http = http;
        loop->multi = curl_multi_init();
        loop->running = g_ptr_array_new();
        loop->spare = g_ptr_array_new_with_free_func(curl_easy_cleanup);
        /* By default the cache of connections shrinks in every lull. */
        curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)concurrency);
        loop->thread = thread_start("http", run_loop, loop);
    }
    return http;
}

void http_free(Http *http) {
    Loop *end = http->loops + http->loop_count;
    http->stopping = true;
    for (Loop *loop = http->loops; loop < end; loop++) {
        curl_multi_wakeup(loop->multi);
        pthread_join(loop->thread, NULL);
    }
    do
        for (Loop *loop = http->loops; loop < end; loop++)
            turn(loop);
    while (http->jobs > 0);
    for (Loop *loop = http->loops; loop < end; loop++) {
        g_ptr_array_unref(loop->running);
        g_ptr_array_unref(loop->spare);
        curl_multi_cleanup(loop->multi);
    }
    g_free(http);
}
