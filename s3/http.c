#include "s3/http.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/sync.h"

/* One thread can only do so much TLS and copying. */
#define MOST_LOOPS 8
/* How often cancelled jobs and the ends of pauses are looked for. */
#define SWEEP_SECONDS 0.02
#define NEVER 1e18
#define EVENTS_AT_ONCE 64
/* A bulk job is started again, once, if it takes this long and this many times the usual. */
#define STRAGGLER_SECONDS 3.0
#define STRAGGLER_FACTOR 6
/* With more of them running, they may just be sharing a slow line. */
#define MOST_STRAGGLERS 3

/* A thread with its own connections. */
typedef struct {
    Http *http;
    pthread_t thread;
    CURLM *multi;
    int epoll, wakeup;

    /* Under the Http's lock */
    GQueue inbox;
    unsigned bulk_jobs;

    /* The thread's own */
    GPtrArray *running, *spare; /* of easy handles */
    GQueue pausing;             /* jobs that wait for another attempt; they hold no slot */
    double curl_due, sweep_due;
} Loop;

struct Http {
    unsigned concurrency, loop_count;
    Loop loops[MOST_LOOPS];
    atomic_bool stopping;

    pthread_mutex_t lock;
    GQueue waiting, waiting_bulk;
    unsigned jobs, bulk_jobs; /* that hold a slot */
    double seconds_per_byte;  /* of recent bulk jobs, or 0 */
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
            eventfd_write(loop->wakeup, 1);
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
        job->began = clock_now();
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

static double bulk_bytes(const HttpJob *job) {
    const Buffer *body = job->exchange.content ? job->exchange.content : job->exchange.sink;
    return job->bulk && body ? (double)buffer_length(body) : 0;
}

static void note_pace(Http *http, const HttpJob *job) {
    if (bulk_bytes(job) == 0 || job->exchange.result != CURLE_OK || job->exchange.status >= 300)
        return;
    double pace = (clock_now() - job->began) / bulk_bytes(job);
    LOCKED(&http->lock);
    http->seconds_per_byte =
        http->seconds_per_byte > 0 ? (http->seconds_per_byte * 7 + pace) / 8 : pace;
}

/* Hanging up does not undo a body that is out: it may still take effect. */
static bool is_delivered(const HttpJob *job) {
    return job->exchange.content && job->exchange.sent == buffer_length(job->exchange.content);
}

static bool is_straggler(Http *http, const HttpJob *job) {
    double taken = clock_now() - job->began;
    if (taken < STRAGGLER_SECONDS || job->was_overtaken || bulk_bytes(job) == 0 ||
        (job->must_not_double && is_delivered(job)))
        return false;
    LOCKED(&http->lock);
    return http->bulk_jobs <= MOST_STRAGGLERS && http->seconds_per_byte > 0 &&
           taken > http->seconds_per_byte * bulk_bytes(job) * STRAGGLER_FACTOR;
}

/* Its connection is closed with it, and another may find a better path or server. */
static void restart_stragglers(Loop *loop) {
    for (unsigned i = loop->running->len; i-- > 0;) {
        HttpJob *job = job_of(loop->running->pdata[i]);
        if (!is_straggler(loop->http, job))
            continue;
        job->was_overtaken = true;
        g_queue_push_tail(&loop->pausing, detach(loop, loop->running->pdata[i]));
    }
}

static void collect_finished(Loop *loop) {
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &left));) {
        CURLcode result = message->data.result;
        HttpJob *job = detach(loop, message->easy_handle);
        job->exchange.result = result;
        note_pace(loop->http, job);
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
        if (!is_cancelled(loop, job) || (is_delivered(job) && !loop->http->stopping))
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

/* With epoll a turn costs what is ready, not what is in flight. */
static int watch_socket(CURL *handle, curl_socket_t fd, int what, void *data, void *unused) {
    const Loop *loop = data;
    struct epoll_event event = {
        (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0), {.fd = fd}};
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(loop->epoll, EPOLL_CTL_MOD, fd, &event) != 0)
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *data) {
    ((Loop *)data)->curl_due = milliseconds < 0 ? NEVER : clock_now() + (double)milliseconds / 1000;
    return 0;
}

static void drive_transfers(Loop *loop) {
    bool busy = loop->running->len > 0 || loop->pausing.length > 0;
    double wait = MIN(loop->curl_due, busy ? loop->sweep_due : NEVER) - clock_now();
    struct epoll_event events[EVENTS_AT_ONCE];
    int count =
        epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, (int)CLAMP(wait * 1000 + 0.999, 0, 60000));
    int running;
    for (const struct epoll_event *event = events; event < events + MAX(count, 0); event++) {
        int ready = (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                    (event->events & ~(uint32_t)EPOLLOUT ? CURL_CSELECT_IN : 0);
        if (event->data.fd == loop->wakeup)
            eventfd_read(loop->wakeup, &(eventfd_t){0});
        else
            curl_multi_socket_action(loop->multi, event->data.fd, ready, &running);
    }
    start_arrivals(loop);
    if (loop->curl_due <= clock_now()) {
        loop->curl_due = NEVER;
        curl_multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
}

static void sweep(Loop *loop) {
    stop_cancelled(loop);
    restart_stragglers(loop);
    resume_paused(loop);
    loop->sweep_due = clock_now() + SWEEP_SECONDS;
}

static void *run_loop(void *data) {
    Loop *loop = data;
    while (!loop->http->stopping) {
        drive_transfers(loop);
        collect_finished(loop);
        if (loop->sweep_due <= clock_now())
            sweep(loop);
    }
    return NULL;
}

static void start_loop(Http *http, Loop *loop) {
    *loop = (Loop){.http = http,
                   .multi = curl_multi_init(),
                   .epoll = epoll_create1(EPOLL_CLOEXEC),
                   .wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                   .running = g_ptr_array_new(),
                   .spare = g_ptr_array_new_with_free_func(curl_easy_cleanup),
                   .curl_due = NEVER};
    if (!loop->multi || loop->epoll < 0 || loop->wakeup < 0)
        g_error("cannot set up the HTTP transport: %s", g_strerror(errno));
    watch_socket(NULL, loop->wakeup, CURL_POLL_IN, loop, NULL);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    /* By default the cache of connections shrinks in every lull. */
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)http->concurrency);
    loop->thread = thread_start("http", run_loop, loop);
}

Http *http_new(unsigned concurrency) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    Http *http = g_new0(Http, 1);
    http->concurrency = concurrency;
    http->loop_count = CLAMP(MIN(g_get_num_processors(), concurrency), 1, MOST_LOOPS);
    pthread_mutex_init(&http->lock, NULL);
    for (unsigned i = 0; i < http->loop_count; i++)
        start_loop(http, &http->loops[i]);
    return http;
}

void http_free(Http *http) {
    Loop *end = http->loops + http->loop_count;
    http->stopping = true;
    for (Loop *loop = http->loops; loop < end; loop++) {
        eventfd_write(loop->wakeup, 1);
        pthread_join(loop->thread, NULL);
    }
    do
        for (Loop *loop = http->loops; loop < end; loop++) {
            start_arrivals(loop);
            sweep(loop);
        }
    while (http->jobs > 0);
    for (Loop *loop = http->loops; loop < end; loop++) {
        g_ptr_array_unref(loop->running);
        g_ptr_array_unref(loop->spare);
        curl_multi_cleanup(loop->multi);
        close(loop->epoll);
        close(loop->wakeup);
    }
    g_free(http);
}
