#include "core/reader.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "core/in_place.h"
#include "core/meter.h"
#include "core/sync.h"
#include "core/tally.h"

#define FIRST_BYTES (256 * KIB)
#define SMALLEST_RANGE MIB
#define LARGEST_RANGE (8 * MIB)
#define RANGES_IN_WINDOW 16
/* From a server that answers this soon, a short read gains less by many ranges than their fresh
 * memory costs. */
#define NEAR_SECONDS 0.008
#define NEAR_RANGES 4
/* To one that takes this long, each connection is slow and more ranges are faster. */
#define FAR_SECONDS 0.02
#define FAR_RANGES 32
/* One read of a program can reach us as several that adjoin, which is no sequence yet. */
#define LARGE_READ_BYTES (MIB + 256 * KIB)
/* The kernel's own read-ahead requests overtake each other by up to this much. */
#define DISORDER_BYTES (4 * MIB)
/* Columnar readers move through several places of one file at once. */
#define STREAMS 8

typedef struct {
    uint64_t start, end;
    Buffer *bytes;
    Future *fetched;
} Range;

/* One place at which the file is being read. Its ranges adjoin, and end at `end`. */
typedef struct {
    GQueue ranges;
    uint64_t origin, start, end;
    uint64_t run;         /* bytes read from it */
    uint64_t run_at_wait; /* when its reader last had to wait */
    uint64_t last_use;
} Stream;

struct Reader {
    const Transfers *transfers;
    _Atomic uint64_t size;
    Tally *tally; /* NULL where the store has no checksums */
    atomic_bool came_whole;
    Meter *meter;

    pthread_mutex_t lock;
    Object *object;
    Stream streams[STREAMS];
    uint64_t uses;
    bool reads_all, is_near, is_far;
};

static void range_clear(void *data) {
    Range *range = data;
    future_cancel(range->fetched);
    future_unref(range->fetched);
    buffer_unref(range->bytes);
}

static void range_unref(void *range) {
    g_atomic_rc_box_release_full(range, range_clear);
}

static void stream_reset(Stream *stream, uint64_t offset) {
    g_queue_clear_full(&stream->ranges, range_unref);
    *stream = (Stream){.origin = offset, .start = offset, .end = offset};
}

Reader *reader_new(const Transfers *transfers, Object *object) {
    Reader *reader = g_new0(Reader, 1);
    reader->transfers = transfers;
    reader->object = object_ref(object);
    reader->size = object->size;
    reader->meter = meter_new(transfers->store, object->key, false);
    meter_set_size(reader->meter, object->size, true);
    if (transfers->store->ops->checksum)
        reader->tally = tally_new(transfers->store, object);
    pthread_mutex_init(&reader->lock, NULL);
    return reader;
}

void reader_free(Reader *reader) {
    for (unsigned i = 0; i < STREAMS; i++)
        stream_reset(&reader->streams[i], 0);
    g_clear_pointer(&reader->tally, tally_free);
    meter_free(reader->meter);
    object_unref(reader->object);
    g_free(reader);
}

/* `bytes` is the transport's until `fetched` is done. */
static void add_range_locked(Stream *stream, Buffer *bytes, uint64_t length, Future *fetched) {
    Range *range = g_atomic_rc_box_new(Range);
    *range = (Range){stream->end, stream->end + length, buffer_ref(bytes), fetched};
    g_queue_push_tail(&stream->ranges, range);
    stream->end = range->end;
}

static bool extend_locked(Reader *reader, Stream *stream, uint64_t length, GError **error) {
    Store *store = reader->transfers->store;
    length = MIN(length, reader->object->size - stream->end);
    g_autoptr(Buffer) bytes = buffer_new(reader->transfers->budget);
    if (!buffer_reserve(bytes, 0, length, true, error))
        return false;
    add_range_locked(stream, bytes, length,
                     store->ops->read(store, reader->object, stream->end, bytes));
    reader->came_whole = length == reader->object->size;
    if (reader->tally && !reader->came_whole && stream->origin == 0 && stream->end == reader->size)
        tally_prepare(reader->tally);
    return true;
}

static Stream *choose_stream_locked(Reader *reader, uint64_t offset) {
    Stream *chosen = NULL, *oldest = &reader->streams[0];
    for (Stream *stream = reader->streams; stream < reader->streams + STREAMS; stream++) {
        bool fits = stream->ranges.length > 0 && offset >= stream->start && offset <= stream->end;
        if (fits && (!chosen || stream->end > chosen->end))
            chosen = stream;
        if (stream->last_use < oldest->last_use)
            oldest = stream;
    }
    if (!chosen)
        stream_reset(chosen = oldest, offset);
    chosen->last_use = ++reader->uses;
    return chosen;
}

static void drop_passed_locked(Stream *stream, uint64_t offset) {
    for (Range *first;
         (first = g_queue_peek_head(&stream->ranges)) && first->end + DISORDER_BYTES <= offset;) {
        stream->start = first->end;
        range_unref(g_queue_pop_head(&stream->ranges));
    }
}

/* In proportion to what was read in sequence. Whoever starts at the top usually reads it all.
 * Once the reader no longer waits, more would only cost memory. */
static uint64_t bytes_to_fetch_ahead(const Reader *reader, const Stream *stream) {
    if (stream->origin == 0 && reader->reads_all)
        return UINT64_MAX;
    if (stream->origin == 0)
        return stream->run >= FIRST_BYTES ? MAX(stream->run_at_wait, FIRST_BYTES) * 16 : 0;
    return stream->run > LARGE_READ_BYTES ? (stream->run - LARGE_READ_BYTES) * 2 : 0;
}

/* Short ranges come first, so that the reader has something while the long ones arrive. Each ends
 * on a multiple of its size, as the parts and blocks that a server has to read for it do. */
static uint64_t next_range_length(const Stream *stream, uint64_t longest, unsigned ranges) {
    uint64_t size = SMALLEST_RANGE;
    while (size * 2 <= MIN(longest, (stream->end - stream->origin) * 4 / ranges))
        size *= 2;
    return size - stream->end % size;
}

static void fetch_ahead_locked(Reader *reader, Stream *stream, uint64_t position) {
    const Transfers *transfers = reader->transfers;
    uint64_t memory = budget_size(transfers->budget);
    uint64_t window = MIN(bytes_to_fetch_ahead(reader, stream), memory / 3 * 2);
    bool needs_few = reader->is_near && stream->run < memory;
    unsigned ranges = needs_few ? NEAR_RANGES : reader->is_far ? FAR_RANGES : RANGES_IN_WINDOW;
    uint64_t longest = CLAMP(window / ranges, SMALLEST_RANGE, LARGEST_RANGE);
    window = MIN(window, longest * MIN(transfers->concurrency, needs_few ? ranges : UINT_MAX));
    while (stream->end < reader->object->size) {
        uint64_t length = next_range_length(stream, longest, ranges);
        /* A quarter of the memory is left for writers and for reads that somebody waits on. */
        if (stream->end + length > position + window ||
            budget_available(transfers->budget) < memory / 4 + length ||
            !extend_locked(reader, stream, length, NULL))
            return;
    }
}

/* The ranges that cover [offset, end), started if need be. */
static GPtrArray *plan_read(Reader *reader, uint64_t offset, uint64_t end, GError **error) {
    LOCKED(&reader->lock);
    Stream *stream = choose_stream_locked(reader, offset);
    drop_passed_locked(stream, offset);
    if (end > stream->end && !extend_locked(reader, stream, end - stream->end, error))
        return NULL;
    stream->run += end - offset;

    GPtrArray *ranges = g_ptr_array_new_with_free_func(range_unref);
    for (const GList *link = stream->ranges.head; link; link = link->next) {
        Range *range = link->data;
        if (range->start >= end || range->end <= offset)
            continue;
        g_ptr_array_add(ranges, g_atomic_rc_box_acquire(range));
        if (!future_is_done(range->fetched))
            stream->run_at_wait = stream->run;
    }
    fetch_ahead_locked(reader, stream, end);
    return ranges;
}

static bool wait_for(Reader *reader, Range *range, uint64_t length, GError **error) {
    meter_begin(reader->meter);
    bool arrived = future_wait(range->fetched, error);
    meter_end(reader->meter, arrived ? length : 0);
    if (arrived)
        return true;
    /* Forgetting a failure lets the next read try afresh. */
    LOCKED(&reader->lock);
    for (unsigned i = 0; i < STREAMS; i++)
        if (future_is_done(range->fetched) && g_queue_find(&reader->streams[i].ranges, range))
            stream_reset(&reader->streams[i], 0);
    return false;
}

bool reader_verify(Reader *reader, bool reads_all, GError **error) {
    const Object *object = reader->object;
    if (object->size == 0 && object->opened)
        return true;
    if (object->size == 0) {
        g_autoptr(Object) found = NULL;
        if (!store_stat(reader->transfers->store, object->key, &found, error))
            return false;
        return object_same(found, object) ||
               error_set(error, ESTALE, "'%s' has changed", object->key);
    }
    Stream *stream = choose_stream_locked(reader, 0);
    if (object->opened && !reader->transfers->store->in_place) {
        add_range_locked(stream, object->opened, object->size,
                         future_new_finished(NULL, NULL, NULL));
        reader->came_whole = true;
        return true;
    }
    uint64_t length = object->size <= SMALL_FILE_BYTES ? object->size : FIRST_BYTES;
    if (!extend_locked(reader, stream, length, error))
        return false;
    reader->reads_all = reads_all;
    fetch_ahead_locked(reader, stream, 0);
    Range *first = g_atomic_rc_box_acquire(g_queue_peek_head(&stream->ranges));
    double began = clock_now();
    bool is_there = wait_for(reader, first, 0, error);
    reader->is_near = !object->opened && clock_now() < began + NEAR_SECONDS;
    reader->is_far = !object->opened && clock_now() > began + FAR_SECONDS;
    range_unref(first);
    return is_there;
}

bool reader_is_vouched_for(const Reader *reader) {
    return !reader->tally || reader->came_whole;
}

uint64_t reader_size(const Reader *reader) {
    return reader->size;
}

static Object *object_of(Reader *reader) {
    LOCKED(&reader->lock);
    return object_ref(reader->object);
}

bool reader_follow(Reader *reader, GError **error) {
    Store *store = reader->transfers->store;
    g_autoptr(Object) opened = object_of(reader);
    g_autoptr(Object) longer = store->in_place->follow(store, opened, error);
    LOCKED(&reader->lock);
    if (longer && longer->size > reader->size) {
        object_assign(&reader->object, longer);
        reader->size = longer->size;
        meter_set_size(reader->meter, longer->size, true);
    }
    return longer != NULL;
}

bool reader_confirm(Reader *reader, GError **error) {
    g_autoptr(Object) object = object_of(reader);
    if (!object->opened || object->is_read)
        return true;
    return reader_follow(reader, error) &&
           (reader->size == object->size ||
            error_set(error, ESTALE, "it grew while it was being copied"));
}

void view_clear(View *view) {
    g_clear_pointer(&view->pieces, g_array_unref);
    g_clear_pointer(&view->buffers, g_ptr_array_unref);
    g_clear_pointer(&view->copies, g_ptr_array_unref);
}

static bool add_piece(void *data, const void *piece, size_t length, bool lasting, GError **error) {
    View *view = data;
    struct iovec entry = {lasting ? (void *)piece : g_memdup2(piece, length), length};
    if (!lasting)
        g_ptr_array_add(view->copies, entry.iov_base);
    g_array_append_val(view->pieces, entry);
    return true;
}

bool reader_view(Reader *reader, uint64_t offset, size_t length, View *view, GError **error) {
    *view = (View){g_array_new(false, false, sizeof(struct iovec)),
                   g_ptr_array_new_with_free_func((GDestroyNotify)buffer_unref),
                   g_ptr_array_new_with_free_func(g_free)};
    uint64_t end = MIN(offset + length, reader->size);
    if (offset >= end)
        return true;
    g_autoptr(GPtrArray) ranges = plan_read(reader, offset, end, error);
    for (unsigned i = 0; ranges && i < ranges->len; i++) {
        Range *range = ranges->pdata[i];
        uint64_t from = MAX(offset, range->start), to = MIN(end, range->end);
        if (!wait_for(reader, range, to - from, error) ||
            !buffer_visit(range->bytes, from - range->start, to - from, add_piece, view, error))
            return false;
        g_ptr_array_add(view->buffers, buffer_ref(range->bytes));
    }
    return ranges &&
           (reader_is_vouched_for(reader) || tally_add(reader->tally, offset, view->pieces, error));
}

bool reader_pour(Reader *reader, uint64_t offset, uint64_t length, PieceVisitor take, void *data,
                 GError **error) {
    for (uint64_t done = 0; done < length; done += SMALLEST_RANGE) {
        g_auto(View) view = {0};
        if (!reader_view(reader, offset + done, MIN(length - done, SMALLEST_RANGE), &view, error))
            return false;
        for (unsigned i = 0; i < view.pieces->len; i++) {
            struct iovec piece = g_array_index(view.pieces, struct iovec, i);
            if (!take(data, piece.iov_base, piece.iov_len, false, error))
                return false;
        }
    }
    return true;
}

static bool skip_piece(void *data, const void *piece, size_t length, bool lasting, GError **error) {
    return true;
}

bool reader_check_rest(Reader *reader, uint64_t seen, GError **error) {
    uint64_t size = reader->size;
    return reader_is_vouched_for(reader) ||
           reader_pour(reader, seen, size - MIN(seen, size), skip_piece, NULL, error);
}

static bool append_piece(void *out, const void *piece, size_t length, bool lasting,
                         GError **error) {
    *(void **)out = mempcpy(*(void **)out, piece, length);
    return true;
}

bool reader_read(Reader *reader, uint64_t offset, void *out, size_t length, GError **error) {
    return reader_pour(reader, offset, length, append_piece, &out, error);
}

Object *fetch_whole(const Transfers *transfers, const Object *listed, GError **error) {
    g_autoptr(Buffer) bytes = buffer_new(transfers->budget);
    if (!buffer_reserve(bytes, 0, listed->size, true, error))
        return NULL;
    g_autoptr(Future) read = transfers->store->ops->read(transfers->store, listed, 0, bytes);
    if (!future_wait(read, error)) {
        future_cancel(read);
        return NULL;
    }
    Object *fetched = object_copy(listed);
    fetched->opened = g_steal_pointer(&bytes);
    fetched->close = (GDestroyNotify)buffer_unref;
    fetched->is_read = true;
    return fetched;
}

char *read_whole(const Transfers *transfers, Object *object, uint64_t most, GError **error) {
    if (object->size > most) {
        error_set(error, EFBIG, "'%s' has more than %" PRIu64 " bytes", object->key, most);
        return NULL;
    }
    g_autoptr(Reader) reader = reader_new(transfers, object);
    g_autofree char *bytes = g_malloc0(object->size + 1);
    return reader_read(reader, 0, bytes, object->size, error) ? g_steal_pointer(&bytes) : NULL;
}
