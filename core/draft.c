#include "core/draft.h"

#include <inttypes.h>

#include "core/content.h"
#include "core/meter.h"

/* One file may have this fraction of the budget in flight. */
#define WINDOW_SHARE 2

typedef enum {
    PART_UNSENT,
    PART_REWRITTEN, /* changed after it was sent; it waits, as more changes are likely */
    PART_SENT,
    PART_GONE, /* sent, and no longer held here */
} PartState;

typedef struct {
    Future *future;
    uint64_t length;
} Flight;

struct Draft {
    const Transfers *transfers;
    Content content;
    bool keep_sent;
    bool size_is_final; /* it came with its bytes */

    Upload *upload;
    Meter *meter; /* of the upload */
    bool copies;
    GByteArray *states; /* a PartState for each part */
    GQueue flights;     /* oldest first */
    uint64_t bytes_in_flight;

    Object *twin; /* dropped at the first difference */
    Reader *twin_reader;
};

static const StoreOps *ops_of(const Draft *draft) {
    return draft->transfers->store->ops;
}

static Part part_of(const Draft *draft, unsigned index) {
    return part_plan_get(draft->transfers->parts, index);
}

static unsigned index_of(const Draft *draft, uint64_t offset) {
    return part_plan_index(draft->transfers->parts, offset);
}

static Extent extent_of(Part part) {
    return (Extent){part.offset, part.offset + part.length};
}

static PartState state_of(const Draft *draft, unsigned index) {
    return index < draft->states->len ? draft->states->data[index] : PART_UNSENT;
}

static void set_state(Draft *draft, unsigned index, PartState state) {
    static const uint8_t unsent = PART_UNSENT;
    while (draft->states->len <= index)
        g_byte_array_append(draft->states, &unsent, 1);
    draft->states->data[index] = (uint8_t)state;
}

static void set_twin(Draft *draft, Object *twin) {
    object_assign(&draft->twin, twin);
    g_clear_pointer(&draft->twin_reader, reader_free);
    if (twin)
        draft->twin_reader = reader_new(draft->transfers, twin);
}

Draft *draft_new(const Transfers *transfers, Object *base, Buffer *bytes, bool keep_sent,
                 GError **error) {
    g_autoptr(Draft) draft = g_new0(Draft, 1);
    draft->transfers = transfers;
    draft->keep_sent = keep_sent;
    draft->size_is_final = buffer_length(bytes) > 0;
    draft->states = g_byte_array_new();
    if (!content_init(&draft->content, transfers, base, bytes, error))
        return NULL;
    return g_steal_pointer(&draft);
}

void draft_free(Draft *draft) {
    draft_stop_streaming(draft);
    content_clear(&draft->content);
    g_byte_array_unref(draft->states);
    g_free(draft);
}

uint64_t draft_size(const Draft *draft) {
    return content_size(&draft->content);
}

static bool land_oldest(Draft *draft, GError **error) {
    g_autofree Flight *flight = g_queue_pop_head(&draft->flights);
    g_autoptr(Future) future = flight->future;
    draft->bytes_in_flight -= flight->length;
    if (!future_wait(future, error))
        return false;
    meter_add(draft->meter, flight->length);
    return true;
}

static bool land_all(Draft *draft, GError **error) {
    while (draft->flights.length > 0)
        if (!land_oldest(draft, error))
            return false;
    return true;
}

/* Collects finished parts wherever they are in line, so that a slow one holds up no other. */
static bool land_finished(Draft *draft, GError **error) {
    for (GList *link = draft->flights.head, *next; link; link = next) {
        next = link->next;
        if (!future_is_done(((Flight *)link->data)->future))
            continue;
        g_queue_unlink(&draft->flights, link);
        g_queue_push_head_link(&draft->flights, link);
        if (!land_oldest(draft, error))
            return false;
    }
    return true;
}

static bool wait_for_window(Draft *draft, uint64_t length, GError **error) {
    uint64_t window = budget_size(draft->transfers->budget) / WINDOW_SHARE;
    while (land_finished(draft, error)) {
        unsigned flying = draft->flights.length;
        if (flying < draft->transfers->concurrency &&
            (flying < 2 || draft->bytes_in_flight + length <= window))
            return true;
        if (!land_oldest(draft, error))
            break;
    }
    return false;
}

/* A twin that has gone, or may not be read, is no twin. But a passing fault must not make the same
 * bytes land twice. */
static bool do_without_twin(Draft *draft, const GError *failure, GError **error) {
    int code = error_code(failure);
    set_twin(draft, NULL);
    return !failure || code == ESTALE || code == ENOENT || code == EACCES ||
           error_set(error, code, "cannot tell whether it has landed already: %s",
                     failure->message);
}

static bool twin_has(Draft *draft, Extent range, GError **error) {
    bool equal = false;
    return content_equals(&draft->content, range, draft->twin_reader, &equal, error) && equal;
}

static bool compare_with_twin(Draft *draft, Extent range, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (!draft->twin || range.end > draft->twin->size)
        return do_without_twin(draft, NULL, error);
    if (twin_has(draft, range, &failure))
        return true;
    if (failure || reader_is_vouched_for(draft->twin_reader))
        return do_without_twin(draft, failure, error);
    /* The range may have been damaged. Asking again costs less than reading on to the checksum. */
    set_twin(draft, draft->twin);
    return twin_has(draft, range, &failure) || do_without_twin(draft, failure, error);
}

static void let_go(Draft *draft, unsigned index) {
    Part part = part_of(draft, index);
    buffer_drop(draft->content.bytes, part.offset, part.length);
    set_state(draft, index, PART_GONE);
}

static Future *start_part(Draft *draft, Part part, GError **error) {
    Content *content = &draft->content;
    if (draft->copies && content_is_all_base(content, extent_of(part)) &&
        (!draft->twin || object_same(draft->twin, content->base))) {
        set_state(draft, part.index, PART_SENT);
        return ops_of(draft)->upload_copy(draft->upload, part, content->base);
    }
    if (!content_fill(content, extent_of(part), error) ||
        !compare_with_twin(draft, extent_of(part), error))
        return NULL;
    g_autoptr(Buffer) bytes = buffer_slice(content->bytes, part.offset, part.length);
    set_state(draft, part.index, PART_SENT);
    if (!draft->keep_sent && part.index > 0)
        let_go(draft, part.index);
    return ops_of(draft)->upload_send(draft->upload, part, bytes);
}

static bool send_part(Draft *draft, unsigned index, GError **error) {
    Part part = part_of(draft, index);
    part.length = MIN(part.length, draft_size(draft) - part.offset);
    Future *future =
        wait_for_window(draft, part.length, error) ? start_part(draft, part, error) : NULL;
    if (!future)
        return false;
    Flight *flight = g_new(Flight, 1);
    *flight = (Flight){future, part.length};
    g_queue_push_tail(&draft->flights, flight);
    draft->bytes_in_flight += part.length;
    return true;
}

static bool send_full_parts(Draft *draft, Extent range, GError **error) {
    meter_set_size(draft->meter, draft_size(draft), draft->size_is_final);
    for (unsigned i = index_of(draft, range.start); part_of(draft, i).offset < range.end; i++)
        if (state_of(draft, i) == PART_UNSENT &&
            content_is_all_written(&draft->content, extent_of(part_of(draft, i))) &&
            !send_part(draft, i, error))
            return false;
    return true;
}

/* Keeps within DRAFT_HOLD_BYTES by giving up the oldest parts, which are the least likely to be
 * written again. The first is spared for its header. */
static bool shed_parts(Draft *draft, unsigned current, GError **error) {
    for (unsigned i = 1; i < current && buffer_footprint(draft->content.bytes) > DRAFT_HOLD_BYTES;
         i++) {
        /* A writer that has come this far is streaming, whatever it asked for. */
        draft->keep_sent = false;
        if (state_of(draft, i) < PART_SENT && !send_part(draft, i, error))
            return false;
        if (state_of(draft, i) != PART_GONE)
            let_go(draft, i);
    }
    return true;
}

static bool check_held(const Draft *draft, Extent range, GError **error) {
    for (unsigned i = index_of(draft, range.start); part_of(draft, i).offset < range.end; i++)
        if (state_of(draft, i) == PART_GONE)
            return error_set(error, ESPIPE,
                             "the bytes at offset %" PRIu64 " were already uploaded and are no "
                             "longer held; --write-behind allows any order",
                             MAX(range.start, part_of(draft, i).offset));
    return true;
}

static bool reopen_parts(Draft *draft, Extent range, GError **error) {
    if (!check_held(draft, range, error))
        return false;
    for (unsigned i = index_of(draft, range.start); part_of(draft, i).offset < range.end; i++) {
        if (state_of(draft, i) != PART_SENT)
            continue;
        if (!land_all(draft, error))
            return false;
        set_state(draft, i, PART_REWRITTEN);
    }
    return true;
}

static bool check_size(const Draft *draft, uint64_t size, GError **error) {
    uint64_t capacity = part_plan_capacity(draft->transfers->parts);
    return size <= capacity ||
           error_set(error, EFBIG,
                     "%d parts hold only %" PRIu64 " MiB; raise --part-size or leave it out",
                     MOST_PARTS, capacity / MIB);
}

/* Waits for memory only while parts of its own will free some, so it cannot deadlock. */
static bool make_room(Draft *draft, Extent range, GError **error) {
    const Transfers *transfers = draft->transfers;
    uint64_t length = range.end - range.start;
    uint64_t streaming_needs =
        transfers->parts.first_size + part_of(draft, index_of(draft, range.start)).length;
    uint64_t share = MAX(MAX(streaming_needs, transfers->threshold) + length,
                         budget_size(transfers->budget) / 4);
    bool in_memory = buffer_footprint(draft->content.bytes) < share;
    while (in_memory && draft->flights.length > 0 &&
           budget_available(transfers->budget) < length + BLOCK_BYTES)
        if (!land_oldest(draft, error))
            return false;
    return buffer_reserve(draft->content.bytes, range.start, length, in_memory, error);
}

bool draft_write(Draft *draft, uint64_t offset, const void *data, size_t length, GError **error) {
    Extent range = {offset, offset + length};
    if (!check_size(draft, range.end, error) || !reopen_parts(draft, range, error) ||
        !make_room(draft, range, error) ||
        !content_write(&draft->content, offset, data, length, error))
        return false;
    return !draft->upload || (send_full_parts(draft, range, error) &&
                              shed_parts(draft, index_of(draft, offset), error));
}

bool draft_read(Draft *draft, uint64_t offset, void *out, size_t length, GError **error) {
    return check_held(draft, (Extent){offset, offset + length}, error) &&
           content_read(&draft->content, offset, out, length, error);
}

bool draft_resize(Draft *draft, uint64_t size, GError **error) {
    if (!check_size(draft, size, error))
        return false;
    if (size < draft_size(draft)) {
        unsigned last = index_of(draft, size);
        Extent remainder = {part_of(draft, last).offset, size};
        if (size == 0)
            draft_stop_streaming(draft);
        if (!land_all(draft, error) || !reopen_parts(draft, remainder, error))
            return false;
        unsigned kept = last + (remainder.end > remainder.start);
        g_byte_array_set_size(draft->states, MIN(draft->states->len, kept));
    }
    return content_resize(&draft->content, size, error);
}

bool draft_detach_from_base(Draft *draft, GError **error) {
    return content_fill(&draft->content, (Extent){0, draft_size(draft)}, error);
}

bool draft_needs_stream(const Draft *draft) {
    return !draft->upload && draft_size(draft) > draft->transfers->threshold;
}

bool draft_is_streaming(const Draft *draft) {
    return draft->upload != NULL;
}

static void start_meter(Draft *draft, const Target *target, bool size_is_final) {
    g_clear_pointer(&draft->meter, meter_free);
    draft->meter = meter_new(draft->transfers->store, target->key, true);
    meter_set_size(draft->meter, draft_size(draft), size_is_final);
}

bool draft_stream_to(Draft *draft, const Target *target, Object *twin, GError **error) {
    Extent all = {0, draft_size(draft)};
    if (!check_size(draft, all.end, error) || !check_held(draft, all, error))
        return false;
    draft->copies = ops_of(draft)->upload_copy &&
                    !content_is_all_written(&draft->content, (Extent){0, draft->content.base_end});
    start_meter(draft, target, draft->size_is_final);
    draft->upload =
        ops_of(draft)->upload_new(draft->transfers->store, target, draft->copies, error);
    set_twin(draft, twin);
    return draft->upload && send_full_parts(draft, all, error);
}

bool draft_stop_streaming(Draft *draft) {
    for (const GList *link = draft->flights.head; link; link = link->next)
        future_cancel(((Flight *)link->data)->future);
    /* A part still in flight could outlive the abort. */
    while (draft->flights.length > 0)
        land_oldest(draft, NULL);
    if (draft->upload)
        ops_of(draft)->upload_free(g_steal_pointer(&draft->upload));
    g_clear_pointer(&draft->meter, meter_free);
    set_twin(draft, NULL);
    for (unsigned i = 0; i < draft->states->len; i++)
        if (state_of(draft, i) != PART_GONE)
            set_state(draft, i, PART_UNSENT);
    return check_held(draft, (Extent){0, draft_size(draft)}, NULL);
}

/* Asked last, because the comparison may have been made long ago or from what was read ahead. */
static bool confirm_twin(Draft *draft, GError **error) {
    g_autoptr(Object) present = NULL;
    g_autoptr(GError) failure = NULL;
    return (draft->twin &&
            store_stat(draft->transfers->store, draft->twin->key, &present, &failure) &&
            object_same(present, draft->twin)) ||
           do_without_twin(draft, failure, error);
}

Object *draft_commit_stream(Draft *draft, GError **error) {
    uint64_t size = draft_size(draft);
    unsigned count = index_of(draft, size - 1) + 1;
    meter_set_size(draft->meter, size, true);
    if (draft->twin && draft->twin->size != size)
        set_twin(draft, NULL);
    for (unsigned i = 0; i < count; i++)
        if (state_of(draft, i) < PART_SENT && !send_part(draft, i, error))
            return NULL;
    if (!confirm_twin(draft, error))
        return NULL;
    if (draft->twin)
        return object_ref(draft->twin);
    if (!land_all(draft, error))
        return NULL;
    return ops_of(draft)->upload_commit(draft->upload, count, size, error);
}

Object *draft_commit_whole(Draft *draft, const Target *target, Object *twin, GError **error) {
    Extent all = {0, draft_size(draft)};
    if (!check_held(draft, all, error) || !content_fill(&draft->content, all, error))
        return NULL;
    set_twin(draft, twin && twin->size == all.end ? twin : NULL);
    if (!compare_with_twin(draft, all, error) || !confirm_twin(draft, error))
        return NULL;
    if (draft->twin)
        return object_ref(draft->twin);
    start_meter(draft, target, true);
    return ops_of(draft)->put(draft->transfers->store, target, draft->content.bytes, error);
}
