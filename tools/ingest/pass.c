#include "tools/ingest/pass.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/sync.h"
#include "tools/ingest/land.h"
#include "tools/ingest/ledger.h"
#include "tools/ingest/report.h"
#include "tools/ingest/retire.h"
#include "tools/ingest/scan.h"
#include "tools/stop.h"

#define QUICK_LOOK_SECONDS 1.0
/* A file spends most of its time waiting for the source, not for the bucket. */
#define FILES_PER_REQUEST 4
#define MOST_FILES_AT_ONCE 256
/* As it was read, as it is handed on, and as it is sent. */
#define COPIES_IN_MEMORY 3

/* Both are by the hash of a file's key and version. */
struct Memory {
    bool is_first;
    GHashTable *ripe_at; /* in milliseconds of clock_now */
    GHashTable *landed;
};

Memory *memory_new(void) {
    Memory *memory = g_new(Memory, 1);
    *memory = (Memory){true, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return memory;
}

void memory_free(Memory *memory) {
    g_hash_table_unref(memory->ripe_at);
    g_hash_table_unref(memory->landed);
    g_free(memory);
}

static void *identity_of(const Arrival *arrival) {
    return GSIZE_TO_POINTER(key_hash(arrival->listed->key) +
                            3 * key_hash(arrival->listed->version));
}

static void recall(const Job *job, const Memory *memory, Arrival *arrival) {
    int64_t modified = arrival->listed->modified;
    /* A time of 0 is a server's that gives none. */
    bool is_old =
        modified != 0 && (double)(time_now() - modified) / NANOS_PER_SECOND >= job->settle + 1;
    size_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(memory->ripe_at, identity_of(arrival)));
    arrival->ripe_at =
        known ? (double)known / 1000
              : clock_now() + (is_old ? MIN(job->settle, QUICK_LOOK_SECONDS) : job->settle);
    if (g_hash_table_contains(memory->landed, identity_of(arrival)))
        arrival_decide(arrival, OUTCOME_THERE, NULL);
}

static void remember(const Job *job, Memory *memory, const GPtrArray *arrivals) {
    memory->is_first = false;
    g_hash_table_remove_all(memory->ripe_at);
    g_hash_table_remove_all(memory->landed);
    for (unsigned i = 0; i < arrivals->len; i++) {
        const Arrival *arrival = arrivals->pdata[i];
        bool is_in = arrival->outcome == OUTCOME_LANDED || arrival->outcome == OUTCOME_THERE;
        if (is_in && job->afterwards == AFTER_KEEP && arrival->listed->modified != 0)
            g_hash_table_add(memory->landed, identity_of(arrival));
        else if (!is_in)
            g_hash_table_insert(memory->ripe_at, identity_of(arrival),
                                GSIZE_TO_POINTER((size_t)(arrival->ripe_at * 1000)));
    }
}

static bool goes_on(const Pass *pass) {
    return !pass->broken && !stop_is_asked();
}

/* Else every file would wait out the same outage in its turn. */
static void fail(Pass *pass, Arrival *arrival, const GError *failure) {
    int code = error_code(failure);
    arrival_decide(arrival, code == EINTR ? OUTCOME_LEFT : OUTCOME_FAILED,
                   code == EINTR ? NOT_REACHED : failure->message);
    Store *source = pass->job->from.store, *bucket = pass->lake->store;
    if (pass->broken || (code != EIO && code != ETIMEDOUT && code != EACCES && code != EBUSY))
        return;
    if (!source->ops->check(source, NULL) || !bucket->ops->check(bucket, NULL) ||
        (pass->lease && !lease_check(pass->lease, NULL)))
        pass->broken = true;
}

static void foretell(Pass *pass, Arrival *arrival, GError **error) {
    g_auto(Place) place = {0};
    Store *bucket = pass->lake->store;
    if (!ledger_place(pass->lake, arrival->path, &place, error))
        return;
    arrival->key = place_key(&place);
    if (bucket->ops->check_key(bucket, arrival->key, error))
        arrival_decide(arrival, OUTCOME_LANDED, NULL);
}

/* Decides what can be decided without reading the file. */
static void sort_out(void *item, void *data) {
    Arrival *arrival = item;
    Pass *pass = data;
    bool only_tells = pass->job->options->dry_run, keeps = pass->job->afterwards == AFTER_KEEP;
    if (arrival->decided || !goes_on(pass))
        return;
    future_swap_give_up(stop_at_once);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GPtrArray) suspects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    ledger_find(pass->lake, arrival->path, arrival->listed, suspects, &failure);
    const Object *landing = NULL;
    for (unsigned i = 0; i < suspects->len && !landing && arrival->listed->modified != 0; i++)
        landing = ledger_has_time(suspects->pdata[i], arrival->listed) ? suspects->pdata[i] : NULL;
    if (landing && (keeps || only_tells)) {
        arrival->key = g_strdup(landing->key);
        arrival_decide(arrival, OUTCOME_THERE, NULL);
    } else if (arrival->lacks_marker && (suspects->len == 0 || keeps || only_tells)) {
        arrival_decide(arrival, OUTCOME_LEFT, NO_MARKER);
    } else if (only_tells && !failure) {
        foretell(pass, arrival, &failure);
    }
    if (failure)
        fail(pass, arrival, failure);
}

static void ingest(Pass *pass, Arrival *arrival) {
    g_autoptr(GError) failure = NULL;
    if (land_arrival(pass, arrival, &failure) && arrival->key &&
        pass->job->afterwards != AFTER_KEEP)
        retire_arrival(pass, arrival, &failure);
    int code = error_code(failure);
    if (code == ESTALE)
        arrival_decide(arrival, arrival->key ? arrival->outcome : OUTCOME_LEFT,
                       arrival->key ? "changed after it had landed" : "still changing");
    else if (code == ENOENT && !arrival->key)
        arrival_decide(arrival, OUTCOME_LEFT, "gone before its turn");
    else if (failure && arrival->key)
        error_prefix(&failure, "it has landed, but cannot be %s: ",
                     pass->job->afterwards == AFTER_DELETE ? "deleted"
                                                           : "moved to the processed folder");
    if (failure && code != ESTALE && (code != ENOENT || arrival->key))
        fail(pass, arrival, failure);
}

/* Lets files in as far as their bytes fit in memory, in their order. */
typedef struct {
    Pass *pass;
    pthread_mutex_t turn, lock;
    pthread_cond_t freed;
    uint64_t size, taken;
} Gate;

static void enter(Gate *gate, uint64_t weight) {
    LOCKED(&gate->turn);
    LOCKED(&gate->lock);
    while (gate->taken + weight > gate->size)
        pthread_cond_wait(&gate->freed, &gate->lock);
    gate->taken += weight;
}

static void leave(Gate *gate, uint64_t weight) {
    LOCKED(&gate->lock);
    gate->taken -= weight;
    pthread_cond_signal(&gate->freed);
}

static void take_turn(void *item, void *data) {
    Arrival *arrival = item;
    Gate *gate = data;
    Pass *pass = gate->pass;
    uint64_t blocks = MIN(arrival->listed->size, gate->size) / BLOCK_BYTES + 1;
    /* A large file streams in what it finds, and leaves room for small ones beside it. */
    uint64_t weight = MIN(blocks * BLOCK_BYTES * COPIES_IN_MEMORY, gate->size / 5 * 2);
    while (goes_on(pass) && clock_now() < arrival->ripe_at)
        stop_or_sleep_until(MIN(arrival->ripe_at, clock_now() + 1));
    future_swap_give_up(stop_soon);
    enter(gate, weight);
    if (goes_on(pass))
        ingest(pass, arrival);
    else
        arrival_decide(arrival, OUTCOME_LEFT, NOT_REACHED);
    leave(gate, weight);
    progress_add(pass->progress, 1, 0);
    report_arrival(pass->report, arrival);
}

static unsigned files_at_once(const Job *job) {
    unsigned requests = job->to.transfers.concurrency;
    return requests == 1 ? 1 : MIN(requests * FILES_PER_REQUEST, MOST_FILES_AT_ONCE);
}

static int compare_ripeness(const void *a, const void *b) {
    double first = (*(Arrival *const *)a)->ripe_at, second = (*(Arrival *const *)b)->ripe_at;
    return (first > second) - (first < second);
}

static bool take_lease(Pass *pass, GError **error) {
    const Job *job = pass->job;
    g_autofree char *folder = g_strdup_printf(BOOKKEEPING_FOLDER "ingest/%016" PRIx64 "/",
                                              key_hash(job->from.store->identity));
    g_autofree char *kin = g_strdup_printf("-of-%u", job->shards);
    g_autofree char *name = g_strdup_printf("shard-%u%s", job->shard, kin);
    GiveUp before = future_swap_give_up(stop_at_once);
    pass->lease = lease_take(&job->to.transfers, folder, name, kin, error);
    future_swap_give_up(before);
    return pass->lease || error_prefix(error, "cannot take on this source: ");
}

static bool ingest_all(Pass *pass, GPtrArray *due, GError **error) {
    const Job *job = pass->job;
    Store *bucket = job->to.transfers.store;
    if (!take_lease(pass, error))
        return false;
    /* Only what is listed from here on is sure to show all that earlier runs have landed. */
    if (bucket->ops->tidy)
        bucket->ops->tidy(bucket);
    pass->lake = lake_new(&job->to);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < due->len; i++)
        bytes += ((Arrival *)due->pdata[i])->listed->size;
    g_ptr_array_sort(due, compare_ripeness);
    pass->progress = progress_start("files", due->len, bytes);
    Gate gate = {pass, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                 PTHREAD_COND_INITIALIZER, budget_size(job->from.budget)};
    parallel_for_each(due, files_at_once(job), take_turn, &gate);
    g_clear_pointer(&pass->lease, lease_release);
    g_clear_pointer(&pass->progress, progress_end);
    g_clear_pointer(&pass->lake, lake_free);
    return true;
}

/* Gives those that are still undecided, and reports the others. */
static GPtrArray *find_due(Pass *pass, const GPtrArray *arrivals) {
    const Job *job = pass->job;
    g_autoptr(GPtrArray) doubtful = g_ptr_array_new();
    for (unsigned i = 0; i < arrivals->len; i++)
        if (job->afterwards == AFTER_KEEP || job->options->dry_run ||
            ((Arrival *)arrivals->pdata[i])->lacks_marker)
            g_ptr_array_add(doubtful, arrivals->pdata[i]);
    pass->lake = lake_new(&job->to);
    parallel_for_each(doubtful, files_at_once(job), sort_out, pass);
    GPtrArray *due = g_ptr_array_new();
    for (unsigned i = 0; i < arrivals->len; i++) {
        Arrival *arrival = arrivals->pdata[i];
        if (!arrival->decided && !goes_on(pass))
            arrival_decide(arrival, OUTCOME_LEFT, NOT_REACHED);
        if (arrival->decided)
            report_arrival(pass->report, arrival);
        else
            g_ptr_array_add(due, arrival);
    }
    g_clear_pointer(&pass->lake, lake_free);
    return due;
}

bool pass_run(const Job *job, Memory *memory, GError **error) {
    g_autoptr(Report) report = report_new(job, !memory->is_first);
    future_swap_give_up(stop_at_once);
    g_autoptr(GPtrArray) arrivals = scan_source(job, error);
    future_swap_give_up(stop_soon);
    if (!arrivals)
        return false;
    for (unsigned i = 0; i < arrivals->len; i++)
        recall(job, memory, arrivals->pdata[i]);
    g_autoptr(GHashTable) made_folders =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Pass pass = {.job = job,
                 .report = report,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .made_folders = made_folders};
    g_autoptr(GPtrArray) due = find_due(&pass, arrivals);
    if (due->len > 0 && !ingest_all(&pass, due, error))
        return false;
    remember(job, memory, arrivals);
    return report_close(report, error) &&
           (!stop_is_asked() || error_set(error, EINTR, "stopped by a signal"));
}
