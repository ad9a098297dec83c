#include "tools/watch/poll.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/sync.h"
#include "core/workers.h"
#include "tools/source.h"
#include "tools/stop.h"
#include "tools/watch/news.h"

/* As it is read, and as records. */
#define GROWTH 6
#define FILES_PER_THREAD 2
/* Where a sink's sync is dear, this much time's files share one. */
#define SAVE_SECONDS 0.2
#define LARGE_FILE_BYTES MIB

typedef struct {
    const Watch *watch;
    GPtrArray *files;
    double listed_at;
    Workers *workers;
    GQueue ahead; /* of Task, in order */
    unsigned started;
    uint64_t weight;
    atomic_bool is_over;

    double saved_at;
    unsigned unsaved, delivered, failed;
    uint64_t records;
} Poll;

typedef struct {
    Poll *poll;
    Object *file;
    char *name;
    uint64_t weight;
    Records *records;
    Future *decoded; /* NULL if it is read as it is delivered */
} Task;

static void task_free(Task *task) {
    g_clear_pointer(&task->decoded, future_unref);
    records_free(task->records);
    g_free(task->name);
    g_free(task);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

static bool is_over(void *poll) {
    return ((Poll *)poll)->is_over || stop_is_asked();
}

/* Outside a bucket, a file shows while it is being written. */
static bool await_settling(const Poll *poll, const Object *file, GError **error) {
    const Watch *watch = poll->watch;
    Store *store = watch->decoder.transfers.store;
    if (!store->real_folders || watch->settle == 0 ||
        (file->modified != 0 && (double)(time_now() - file->modified) / NANOS_PER_SECOND -
                                        (clock_now() - poll->listed_at) >
                                    watch->settle + 1))
        return true;
    g_autoptr(Object) present = NULL;
    return future_sleep(poll->listed_at + watch->settle - clock_now(), error) &&
           store_stat(store, file->key, &present, error) &&
           (object_same(present, file) || error_set(error, ESTALE, "it is still changing"));
}

static bool read_file(const Task *task, GError **error) {
    GiveUp before = future_swap_give_up((GiveUp){is_over, task->poll});
    bool read = future_may_keep_waiting(error) && await_settling(task->poll, task->file, error) &&
                decode_file(&task->poll->watch->decoder, task->file, task->records, error);
    future_swap_give_up(before);
    return read;
}

static void read_in_background(void *data) {
    const Task *task = data;
    g_autoptr(Future) decoded = task->decoded;
    GError *error = NULL;
    read_file(task, &error);
    future_finish(decoded, NULL, NULL, error);
}

static char *name_of(Store *store, const Object *file) {
    g_autofree char *url = store->ops->url(store, file->key);
    return g_utf8_make_valid(store->real_folders ? file->key : source_key_in_url(url), -1);
}

static void read_ahead(Poll *poll) {
    const Transfers *transfers = &poll->watch->decoder.transfers;
    for (; poll->started < poll->files->len; poll->started++) {
        Object *file = poll->files->pdata[poll->started];
        uint64_t weight = file->size * GROWTH + 3 * BLOCK_BYTES;
        if (g_strcmp0(g_hash_table_lookup(poll->watch->bad, file->key), file->version) == 0)
            continue;
        if (poll->ahead.length >= transfers->concurrency * FILES_PER_THREAD ||
            (poll->ahead.length > 0 && poll->weight + weight > budget_size(transfers->budget) / 2))
            return;
        Task *task =
            g_memdup2(&(Task){poll, file, name_of(transfers->store, file), weight}, sizeof(Task));
        task->records = decode_start(&poll->watch->decoder, task->name);
        /* The sink would stand idle while the first in line is read. */
        bool streams = poll->ahead.length == 0 && poll->watch->sink->has_transactions &&
                       file->size >= LARGE_FILE_BYTES;
        poll->weight += weight;
        g_queue_push_tail(&poll->ahead, task);
        if (streams)
            continue;
        task->decoded = future_ref(future_new());
        workers_add(poll->workers, read_in_background, task);
    }
}

typedef struct {
    const Watch *watch;
    Records *records;
    bool has_begun;
    uint64_t count;
    GError *failure; /* of the sink or the state */
} Handover;

/* A sink hears nothing of a file that has nothing for it. */
static bool hand_over(void *data, const void *piece, size_t length, bool lasting, GError **error) {
    Handover *handover = data;
    Sink *sink = handover->watch->sink;
    bool is_first = !handover->has_begun;
    handover->has_begun = true;
    return (!is_first || sink->begin(sink, records_heading(handover->records), error)) &&
           sink->write(sink, piece, length, error);
}

static bool pour(void *data, GError **error) {
    Handover *handover = data;
    return records_pour(handover->records, state_judge_row, handover->watch->state, hand_over,
                        handover, &handover->count, &handover->failure) ||
           error_copy(error, handover->failure);
}

static bool save(Poll *poll, GError **error) {
    const Watch *watch = poll->watch;
    bool saved =
        poll->unsaved == 0 || ((!watch->sink->sync || watch->sink->sync(watch->sink, error)) &&
                               state_save(watch->state, error));
    if (!saved)
        state_revert(watch->state);
    poll->unsaved = 0;
    poll->saved_at = clock_now();
    return saved;
}

/* Sets `unread` if the failure was in reading the file. */
static bool pour_file(const Task *task, Handover *handover, bool *unread, GError **error) {
    if (!task->decoded)
        records_set_flush(task->records, pour, handover);
    g_autoptr(GError) failure = NULL;
    if (task->decoded ? future_wait(task->decoded, &failure) : read_file(task, &failure))
        return pour(handover, error);
    *unread = !handover->failure;
    return error_copy(error, *unread ? failure : handover->failure);
}

static bool deliver(Poll *poll, const Task *task, bool *unread, GError **error) {
    State *state = poll->watch->state;
    Sink *sink = poll->watch->sink;
    Handover handover = {poll->watch, task->records};
    if (state_begin_file(state, error) && pour_file(task, &handover, unread, error) &&
        (!handover.has_begun || sink->commit(sink, error)) &&
        state_record_file(state, task->file, error)) {
        log_debug("'%s': %" PRIu64 " records", task->name, handover.count);
        poll->records += handover.count;
        poll->delivered++;
        poll->unsaved++;
        return (sink->sync && clock_now() < poll->saved_at + SAVE_SECONDS) || save(poll, error);
    }
    if (handover.has_begun)
        sink->abort(sink);
    g_clear_error(&handover.failure);
    if (!state_drop_file(state, NULL))
        state_revert(state);
    return false;
}

static bool is_time_to_save(void *poll) {
    return clock_now() > ((Poll *)poll)->saved_at + SAVE_SECONDS;
}

/* What was delivered must not stay unsaved for as long as this file takes. */
static bool is_slow(Poll *poll, const Task *task) {
    if (!task->decoded)
        return true;
    GiveUp before = future_swap_give_up((GiveUp){is_time_to_save, poll});
    future_wait(task->decoded, NULL);
    future_swap_give_up(before);
    return !future_is_done(task->decoded);
}

/* False if no later file should go before this one has been tried again. */
static bool take_next(Poll *poll, GError **error) {
    if (poll->unsaved > 0 && is_slow(poll, g_queue_peek_head(&poll->ahead)) && !save(poll, error))
        return false;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Task) task = g_queue_pop_head(&poll->ahead);
    /* Even if the state fails first, a task must not be freed while it is being read. */
    if (task->decoded)
        future_wait(task->decoded, NULL);
    bool unread = false, done = deliver(poll, task, &unread, &failure);
    poll->weight -= task->weight;
    int code = error_code(failure);
    if (done || (unread && (code == ESTALE || code == ENOENT))) {
        if (!done)
            log_info("'%s' is changing, and is left for the next look", task->name);
        return true;
    }
    if (unread ? code == EIO || code == ETIMEDOUT || code == EINTR : code != EBADMSG)
        return error_set(error, code, "stopped at '%s', which will be tried again: %s", task->name,
                         failure->message);
    if (unread && code == EBADMSG)
        g_hash_table_insert(poll->watch->bad, g_strdup(task->file->key),
                            g_strdup(task->file->version));
    log_error("'%s' sends no records: %s", task->name, failure->message);
    poll->failed++;
    return true;
}

bool poll_run(const Watch *watch, GError **error) {
    const Transfers *transfers = &watch->decoder.transfers;
    Poll poll = {watch};
    future_swap_give_up(stop_at_once);
    g_autoptr(GPtrArray) files = poll.files =
        news_find(transfers->store, watch->match, watch->state, &poll.failed, error);
    future_swap_give_up((GiveUp){0});
    if (!files)
        return false;
    poll.listed_at = poll.saved_at = clock_now();
    poll.workers = workers_new("decode", transfers->concurrency);
    bool goes_on = true;
    for (read_ahead(&poll); goes_on && poll.ahead.length > 0; read_ahead(&poll))
        goes_on = stop_is_asked() ? error_set(error, EINTR, "stopped by a signal")
                                  : take_next(&poll, error);
    goes_on = save(&poll, goes_on ? error : NULL) && goes_on;
    poll.is_over = true;
    workers_free(poll.workers);
    g_queue_clear_full(&poll.ahead, (GDestroyNotify)task_free);
    if (poll.delivered > 0)
        log_info("%" PRIu64 " record%s from %u file%s", poll.records, poll.records == 1 ? "" : "s",
                 poll.delivered, poll.delivered == 1 ? "" : "s");
    return goes_on &&
           (poll.failed == 0 ||
            error_set(error, EBADMSG, "%u files or folders could not be read or delivered",
                      poll.failed));
}
