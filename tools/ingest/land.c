#include "tools/ingest/land.h"

#include "core/in_place.h"
#include "core/reader.h"
#include "tools/ingest/ledger.h"
#include "tools/stop.h"

typedef struct {
    Pass *pass;
    Arrival *arrival;
    Object *file;
    uint64_t offset, counted;
    uint32_t crc;

    /* The bytes go to one of these. */
    Reader *suspect;
    Delivery *delivery;
    const Place *place;
    GError *fault; /* of that side */
    bool differs;
} Flow;

static bool matches_suspect(Flow *flow, const void *piece, size_t length) {
    g_autofree char *theirs = g_malloc(length);
    if (!reader_read(flow->suspect, flow->offset, theirs, length, &flow->fault))
        return false;
    if (memcmp(piece, theirs, length) == 0)
        return true;
    /* It may only have been damaged on its way. */
    flow->differs = reader_check_rest(flow->suspect, flow->offset + length, &flow->fault);
    return false;
}

static bool deliver(Flow *flow, const void *piece, size_t length) {
    return draft_write(delivery_draft(flow->delivery), flow->offset, piece, length, &flow->fault) &&
           delivery_stream(flow->delivery, flow->place, flow->arrival->listed->modified,
                           &flow->fault);
}

static bool take_piece(void *data, const void *piece, size_t length, bool lasting, GError **error) {
    Flow *flow = data;
    if (stop_is_asked() && flow->file->size > READ_WHOLE_BYTES)
        return error_set(error, EINTR, "interrupted");
    if (!(flow->suspect ? matches_suspect : deliver)(flow, piece, length))
        return false;
    flow->crc = crc32c_extend(flow->crc, piece, length);
    flow->offset += length;
    uint64_t reached = MIN(flow->offset, flow->arrival->listed->size);
    progress_add(flow->pass->progress, 0, reached - MIN(flow->counted, reached));
    flow->counted = MAX(flow->counted, reached);
    return true;
}

/* The codes that tell of a changed source must not come from the bucket's side. */
static bool blame_bucket(Flow *flow, GError **error) {
    g_autoptr(GError) fault = g_steal_pointer(&flow->fault);
    int code = error_code(fault);
    return error_set(error, code == ESTALE || code == ENOENT ? EAGAIN : code, "%s", fault->message);
}

/* Succeeds as well if it stops at a difference. */
static bool pour(Flow *flow, GError **error) {
    flow->offset = flow->crc = 0;
    flow->differs = false;
    g_autoptr(Reader) reader = reader_new(&flow->pass->job->from, flow->file);
    if (reader_verify(reader, true, error) &&
        reader_pour(reader, 0, flow->file->size, take_piece, flow, error))
        return reader_confirm(reader, error);
    return flow->fault ? blame_bucket(flow, error) : flow->differs;
}

static bool conclude(const Flow *flow, Outcome outcome, const Object *landing) {
    Arrival *arrival = flow->arrival;
    arrival->key = g_strdup(landing->key);
    arrival->size = landing->size;
    arrival->crc = flow->crc;
    arrival->has_crc = true;
    arrival_decide(arrival, outcome, NULL);
    return true;
}

static bool compare_with_suspects(Flow *flow, GError **error) {
    Lake *lake = flow->pass->lake;
    Arrival *arrival = flow->arrival;
    Object file = {.size = flow->file->size, .modified = arrival->listed->modified};
    g_autoptr(GPtrArray) suspects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    if (!ledger_find(lake, arrival->path, &file, suspects, &flow->fault))
        return blame_bucket(flow, error);
    for (unsigned i = 0; i < suspects->len && !arrival->decided; i++) {
        Object **suspect = (Object **)&suspects->pdata[i];
        flow->suspect = reader_new(&lake->config.transfers, *suspect);
        bool compared = pour(flow, error);
        g_clear_pointer(&flow->suspect, reader_free);
        if (!compared)
            return false;
        if (flow->differs)
            continue;
        /* So that the next run need not read it again. */
        if (!ledger_has_time(*suspect, &file))
            lake_set_mtime(lake, suspect, file.modified, NULL);
        conclude(flow, OUTCOME_THERE, *suspect);
    }
    return true;
}

static bool upload(Flow *flow, GError **error) {
    Pass *pass = flow->pass;
    g_auto(Place) place = {0};
    g_autoptr(Delivery) delivery =
        ledger_place(pass->lake, flow->arrival->path, &place, &flow->fault)
            ? delivery_new(pass->lake, &(DeliveryStart){0}, &flow->fault)
            : NULL;
    if (!delivery)
        return blame_bucket(flow, error);
    flow->delivery = delivery;
    flow->place = &place;
    bool poured = pour(flow, error);
    flow->delivery = NULL;
    flow->place = NULL;
    if (!poured)
        return false;
    bool stored = false;
    g_autoptr(Object) landing =
        lease_check(pass->lease, &flow->fault)
            ? delivery_commit(delivery, &place, flow->arrival->listed->modified, &stored,
                              &flow->fault)
            : NULL;
    return landing ? conclude(flow, stored ? OUTCOME_LANDED : OUTCOME_THERE, landing)
                   : blame_bucket(flow, error);
}

static bool check_unchanged(Store *store, const Object *listed, bool may_be_gone, GError **error) {
    g_autoptr(Object) present = NULL;
    if (!store_stat(store, listed->key, &present, error))
        return false;
    if (!present)
        return may_be_gone || error_set(error, ENOENT, "it is gone");
    return object_same(present, listed) || error_set(error, ESTALE, "it has changed");
}

static Object *open_settled(const Job *job, Object *listed, GError **error) {
    Store *store = job->from.store;
    if ((job->settle > 0 || !store->in_place) && !check_unchanged(store, listed, false, error))
        return NULL;

    g_autoptr(Object) opened = store_open(store, listed, READ_WHOLE_BYTES, error);
    /* Some servers describe an open file otherwise, and on some it is gone once it is read. */
    return opened && (object_same(opened, listed) || check_unchanged(store, listed, true, error))
               ? g_steal_pointer(&opened)
               : NULL;
}

bool land_arrival(Pass *pass, Arrival *arrival, GError **error) {
    Store *bucket = pass->lake->store;
    g_autoptr(Object) file = bucket->ops->check_key(bucket, arrival->path, error)
                                 ? open_settled(pass->job, arrival->listed, error)
                                 : NULL;
    Flow flow = {pass, arrival, file};
    bool done = file && compare_with_suspects(&flow, error) &&
                (arrival->decided || arrival->lacks_marker || upload(&flow, error));
    progress_add(pass->progress, 0, arrival->listed->size - flow.counted);
    if (done && !arrival->decided)
        arrival_decide(arrival, OUTCOME_LEFT, NO_MARKER);
    return done;
}
