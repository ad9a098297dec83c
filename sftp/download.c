#include "sftp/download.h"

#include "core/sync.h"
#include "sftp/look.h"
#include "sftp/witness.h"

/* What is read of a large file when it is opened. */
#define HEAD_BYTES (256 * KIB)
/* What a connection is given at a time. The rest waits, for whichever is free first. */
#define LANE_BYTES (20 * MIB)
#define LANE_POLL_SECONDS 0.02

typedef struct {
    SftpStore *store;
    char *path;
    Buffer *head;
    Witness *witness;

    pthread_mutex_t turns;
    Future *last_turn; /* finishes when the last bulk range has sent its requests */
    uint64_t last_end;

    pthread_mutex_t lock; /* held while a handle is opened */
    pthread_cond_t eased;
    GPtrArray *lanes; /* a Remote for each connection that has the file open */
    bool spreads;
} Download;

static void download_clear(void *data) {
    Download *download = data;
    g_ptr_array_unref(download->lanes);
    g_clear_pointer(&download->head, buffer_unref);
    g_clear_pointer(&download->witness, witness_free);
    g_clear_pointer(&download->last_turn, future_unref);
    g_free(download->path);
}

static void download_unref(void *download) {
    g_atomic_rc_box_release_full(download, download_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Download, download_unref)

static Object *version_of(Download *download, const char *key, const Attributes *attributes) {
    Attributes of_file = *attributes;
    of_file.mode = S_IFREG | (of_file.mode & ALLPERMS);
    Object *object = object_from_attributes(key, &of_file);
    object->opened = g_atomic_rc_box_acquire(download);
    object->close = download_unref;
    object->is_read = object->size == buffer_length(download->head);
    return object;
}

/* For a server that gives no size, or one that is too small. The byte at `inside` is there. */
static bool measure(const Download *download, Remote *file, uint64_t inside, uint64_t *size,
                    GError **error) {
    for (*size = 0; *size != inside + 1;) {
        uint64_t offset = *size ? inside + (*size - inside) / 2 : inside * 2 + 1;
        if (offset > INT64_MAX / 2)
            return error_set(error, EFBIG, "the server finds no end to it");
        g_auto(Fetch) probe = {0};
        if (!fetch_new(&probe, download->store->budget, offset, 1, error) ||
            !fetch_finish(&probe, file, NULL, error))
            return false;
        *(fetch_length(&probe) > 0 ? &inside : size) = offset;
    }
    return true;
}

static bool read_head(Download *download, Remote *file, const Object *listed, bool whole,
                      Attributes *found, GError **error) {
    g_auto(Fetch) head = {0};
    uint64_t length = whole ? listed->size : HEAD_BYTES;
    if (!fetch_new(&head, download->store->budget, 0, length ? length : 4 * KIB, error))
        return false;
    head.looks_past = whole;
    head.goes_on = !whole;
    head.bulk = length > SMALL_FILE_BYTES;
    g_autoptr(Future) stat = remote_send(file, remote_call(file, FXP_FSTAT, FXP_ATTRS));
    if (!fetch_finish(&head, file, download->path, error))
        return false;
    const Reply *before = future_get(stat, NULL);
    *found = head.after;
    if (before && attributes_differ(&before->attributes, found) &&
        found->size <= before->attributes.size)
        return error_set(error, ESTALE, "it is being rewritten on the server");
    if (found->mode & S_IFMT && !S_ISREG(found->mode))
        return error_set(error, ESTALE, "it is not a file");

    length = fetch_length(&head);
    bool goes_on = head.goes_on && length == buffer_length(head.into);
    if (goes_on && found->size <= length && !measure(download, file, length, &found->size, error))
        return false;
    found->size = MAX(found->size, length);
    if (!(found->has & HAS_TIMES))
        found->mtime = (uint32_t)(listed->modified / NANOS_PER_SECOND);
    download->witness = witness_new(download->store, download->path, &head.after);
    witness_note(download->witness, &head);
    download->head = buffer_slice(head.into, 0, length);
    return true;
}

Object *sftp_open(Store *base, const Object *listed, uint64_t whole_up_to, GError **error) {
    SftpStore *store = (SftpStore *)base;
    g_autoptr(Download) download = g_atomic_rc_box_new(Download);
    *download = (Download){.store = store,
                           .path = sftp_path(store, listed->key),
                           .turns = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .eased = PTHREAD_COND_INITIALIZER,
                           .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)remote_unref),
                           .spreads = sftp_has_plain_files(store)};
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error)) {
        g_autoptr(Remote) file = remote_open_file(store->pool, attempt.connection, download->path,
                                                  FXF_READ, NULL, &attempt.failure);
        Attributes found;
        if (!file || !read_head(download, file, listed, listed->size <= whole_up_to, &found,
                                &attempt.failure))
            continue;
        remote_rest(file);
        if (found.size > buffer_length(download->head))
            g_ptr_array_add(download->lanes, remote_ref(file));
        return version_of(download, listed->key, &found);
    }
    return NULL;
}

static Remote *open_lane_locked(Download *download, Connection *connection, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(Remote) file = remote_open_file(download->store->pool, connection, download->path,
                                              FXF_READ, NULL, &failure);
    if (file && witness_check_reopened(download->witness, file, &failure)) {
        g_ptr_array_add(download->lanes, remote_ref(file));
        return g_steal_pointer(&file);
    }
    if (error_code(failure) == ENOENT)
        error_set(error, ESTALE, "it is no longer on the server");
    else
        error_copy(error, failure);
    return NULL;
}

static uint64_t load_of(const Remote *lane) {
    return connection_load(remote_connection(lane));
}

/* Gives the handle whose connection has the least to do, in use; NULL if none is left. */
static Remote *use_lane_locked(Download *download) {
    while (download->lanes->len > 0) {
        Remote *best = download->lanes->pdata[0];
        for (unsigned i = 1; i < download->lanes->len; i++)
            if (load_of(download->lanes->pdata[i]) < load_of(best))
                best = download->lanes->pdata[i];
        if (remote_use(best))
            return remote_ref(best);
        g_ptr_array_remove(download->lanes, best);
    }
    return NULL;
}

/* One more handle is only for speed: by now the name may stand for another file, or none. */
static void spread_locked(Download *download) {
    g_autoptr(Connection) idlest = download->spreads ? pool_peek(download->store->pool) : NULL;
    for (unsigned i = 0; idlest && i < download->lanes->len; i++)
        if (remote_connection(download->lanes->pdata[i]) == idlest)
            return;
    if (!idlest || download->lanes->len == 0)
        return;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Remote) lane = open_lane_locked(download, idlest, &failure);
    if (lane)
        remote_rest(lane);
    download->spreads = lane || error_code(failure) == CUT || error_code(failure) == EINTR;
}

static Remote *use_lane(Download *download, Connection *spare, bool bulk, GError **error) {
    LOCKED(&download->lock);
    do {
        if (bulk)
            spread_locked(download);
        g_autoptr(Remote) lane = use_lane_locked(download);
        if (!lane)
            return open_lane_locked(download, spare, error);
        if (!bulk || load_of(lane) < LANE_BYTES)
            return g_steal_pointer(&lane);
        remote_rest(lane);
        cond_wait_for(&download->eased, &download->lock, LANE_POLL_SECONDS);
    } while (future_may_keep_waiting(error));
    return NULL;
}

static void end_turn(Future *turn) {
    if (turn && !future_is_done(turn))
        future_finish(turn, NULL, NULL, NULL);
}

static bool fetch_checked(Download *download, Fetch *fetch, Future *turn, GError **error) {
    g_auto(Attempt) attempt = {download->store->pool};
    while (attempt_next(&attempt, error)) {
        g_autoptr(Remote) lane =
            use_lane(download, attempt.connection, fetch->bulk, &attempt.failure);
        if (!lane)
            continue;
        uint64_t arrived = fetch->arrived;
        fetch_start(fetch, lane);
        end_turn(turn);
        bool fetched = fetch_finish(fetch, lane, download->path, &attempt.failure) &&
                       witness_check(download->witness, lane, &fetch->after, &attempt.failure);
        remote_rest(lane);
        pthread_cond_broadcast(&download->eased);
        if (fetched)
            return true;
        if (fetch->arrived > arrived)
            attempt_note_progress(&attempt);
    }
    return false;
}

Object *sftp_follow(Store *base, const Object *opened, GError **error) {
    Download *download = opened->opened;
    g_auto(Fetch) nothing = {0};
    if (!fetch_new(&nothing, download->store->budget, 0, 0, error) ||
        !fetch_checked(download, &nothing, NULL, error))
        return NULL;
    Attributes latest = witness_latest(download->witness);
    return latest.size > opened->size ? version_of(download, opened->key, &latest)
                                      : object_ref((Object *)opened);
}

typedef struct {
    SftpStore *store;
    Object *object;
    uint64_t offset;
    Buffer *into;
    Future *result, *turn, *turn_before;
    bool bulk;
} Range;

static bool is_in_head(const Object *opened, uint64_t end) {
    return opened->opened && end <= buffer_length(((Download *)opened->opened)->head);
}

static bool copy_from_head(const Object *opened, uint64_t offset, Buffer *into, GError **error) {
    return buffer_copy(((Download *)opened->opened)->head, offset, into, error);
}

static bool read_range(const Range *range, const Object *opened, GError **error) {
    Download *download = opened->opened;
    uint64_t end = range->offset + buffer_length(range->into);
    if (is_in_head(opened, end))
        return copy_from_head(opened, range->offset, range->into, error);
    g_auto(Fetch) fetch = fetch_into(range->into, range->offset);
    fetch.bulk = range->bulk;
    fetch.looks_past = end == opened->size;
    /* In order, because the reader waits for the first, and a gateway may be unable to seek. */
    if ((range->turn_before && !future_wait(range->turn_before, error)) ||
        !fetch_checked(download, &fetch, range->turn, error))
        return false;
    if (fetch.range.end < end || (fetch.goes_on && fetch.after.size <= end))
        return error_set(error, ESTALE, "its length is not the size that the server gives for it");
    witness_note(download->witness, &fetch);
    return true;
}

static Object *open_version(SftpStore *store, const Object *object, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(Object) opened = sftp_open(&store->store, object, SMALL_FILE_BYTES, &failure);
    if (object_same(opened, object))
        return g_steal_pointer(&opened);
    if (opened || error_code(failure) == ENOENT)
        error_set(error, ESTALE, "'%s' has changed", object->key);
    else
        error_copy(error, failure);
    return NULL;
}

static bool is_cancelled(void *future) {
    return future_is_cancelled(future);
}

static void run_range(void *data) {
    g_autofree Range *range = data;
    GError *error = NULL;
    future_swap_give_up((GiveUp){is_cancelled, range->result});
    if (future_may_keep_waiting(&error)) {
        g_autoptr(Object) opened = range->object->opened
                                       ? object_ref(range->object)
                                       : open_version(range->store, range->object, &error);
        if (opened)
            read_range(range, opened, &error);
    }
    future_swap_give_up((GiveUp){0});
    end_turn(range->turn);
    future_unref(range->turn);
    g_clear_pointer(&range->turn_before, future_unref);
    object_unref(range->object);
    buffer_unref(range->into);
    future_finish(range->result, NULL, NULL, error);
    future_unref(range->result);
}

/* Under the lock, so that no range takes a thread before the one that it waits for. */
static void queue_in_turn(Download *download, Range *range) {
    LOCKED(&download->turns);
    range->bulk |= download->last_turn && range->offset == download->last_end;
    if (range->bulk) {
        range->turn_before = download->last_turn;
        download->last_turn = future_ref(range->turn);
        download->last_end = range->offset + buffer_length(range->into);
    }
    workers_add(range->store->workers, run_range, range);
}

Future *sftp_read(Store *base, const Object *object, uint64_t offset, Buffer *into) {
    SftpStore *store = (SftpStore *)base;
    GError *error = NULL;
    if (is_in_head(object, offset + buffer_length(into))) {
        copy_from_head(object, offset, into, &error);
        return future_new_finished(NULL, NULL, error);
    }
    Future *result = future_new();
    Range *range = g_new(Range, 1);
    *range = (Range){
        store,       object_ref((Object *)object), offset, buffer_ref(into), future_ref(result),
        future_new()};
    range->bulk = buffer_length(into) > HEAD_BYTES;
    if (object->opened)
        queue_in_turn(object->opened, range);
    else
        workers_add(store->workers, run_range, range);
    return result;
}
