#include "sftp/fetch.h"

typedef struct {
    Extent range;
    Future *answer;
} Asked;

static void asked_clear(void *data) {
    Asked *asked = data;
    future_cancel(asked->answer);
    future_unref(asked->answer);
}

Fetch fetch_into(Buffer *into, uint64_t offset) {
    Fetch fetch = {.into = buffer_ref(into),
                   .range = {offset, offset + buffer_length(into)},
                   .have = extents_new(),
                   .asked = g_array_new(false, false, sizeof(Asked))};
    g_array_set_clear_func(fetch.asked, asked_clear);
    return fetch;
}

bool fetch_new(Fetch *fetch, Budget *budget, uint64_t offset, uint64_t length, GError **error) {
    g_autoptr(Buffer) into = buffer_new(budget);
    bool reserved = buffer_reserve(into, 0, length, true, error);
    *fetch = fetch_into(into, offset);
    return reserved;
}

static void drop_requests(Fetch *fetch) {
    g_array_set_size(fetch->asked, 0);
    g_clear_pointer(&fetch->stat, future_unref);
}

void fetch_clear(Fetch *fetch) {
    if (!fetch->into)
        return;
    drop_requests(fetch);
    g_array_unref(fetch->asked);
    g_array_unref(fetch->have);
    g_clear_pointer(&fetch->into, buffer_unref);
}

static void ask(Fetch *fetch, Remote *file, Extent range, Buffer *sink) {
    Call *call = remote_call(file, FXP_READ, FXP_DATA);
    call->weight = (uint32_t)(range.end - range.start);
    call->bulk = fetch->bulk;
    call->sink = sink ? buffer_ref(sink) : NULL;
    call->sink_offset = range.start - fetch->range.start;
    call_add_u64(call, range.start);
    call_add_u32(call, call->weight);
    Asked asked = {range, remote_send(file, call)};
    g_array_append_val(fetch->asked, asked);
}

void fetch_start(Fetch *fetch, Remote *file) {
    uint32_t chunk = connection_read_size(remote_connection(file));
    for (Extent gap, rest = fetch->range; extents_find_gap(fetch->have, rest, &gap);
         rest.start = gap.end) {
        gap.end = MIN(gap.end, gap.start + chunk);
        ask(fetch, file, gap, fetch->into);
    }
    if (fetch->looks_past)
        ask(fetch, file, (Extent){fetch->range.end, fetch->range.end + 1}, NULL);
    Call *stat = remote_call(file, FXP_FSTAT, FXP_ATTRS);
    stat->bulk = fetch->bulk;
    fetch->stat = remote_send(file, stat);
}

/* Only the status says where a file ends. A short answer just leaves a gap to ask for. */
static bool take_answers(Fetch *fetch, Connection *connection, GError **error) {
    uint64_t end = fetch->range.end, short_length = 0;
    for (unsigned i = 0; i < fetch->asked->len; i++) {
        const Asked *asked = &g_array_index(fetch->asked, Asked, i);
        g_autoptr(GError) failure = NULL;
        const Reply *reply = future_get(asked->answer, &failure);
        uint64_t start = asked->range.start, length = reply ? reply->data_length : 0;
        bool is_past = start >= end;
        /* Some servers take a read past the end for a fault. */
        if (!reply && error_code(failure) != ENODATA &&
            !(is_past && (error_code(failure) == REFUSED || error_code(failure) == EINVAL)))
            return error_copy(error, failure);
        if (length > 0 && short_length > 0)
            connection_note_short_read(connection, short_length);
        short_length = length < asked->range.end - start ? length : 0;
        if (is_past)
            fetch->goes_on = length > 0;
        else if (length == 0)
            fetch->range.end = MIN(fetch->range.end, start);
        else
            extents_add(fetch->have, (Extent){start, start + length});
        fetch->arrived += is_past ? 0 : length;
    }
    fetch->looks_past = false;
    return true;
}

static bool is_about_the_file(const GError *failure) {
    int code = error_code(failure);
    return code != CUT && code != EINTR && code != EPROTO;
}

bool file_attributes(Remote *file, Future *stat, const char *path, Attributes *attributes,
                     GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(Future) by_path = NULL;
    const Reply *reply = future_get(stat, &failure);
    if (!reply && path && is_about_the_file(failure)) {
        g_clear_error(&failure);
        by_path = connection_send(remote_connection(file), call_on_path(FXP_STAT, FXP_ATTRS, path));
        reply = future_get(by_path, &failure);
    }
    *attributes = reply ? reply->attributes : (Attributes){0};
    return is_about_the_file(failure) || error_copy(error, failure);
}

bool fetch_finish(Fetch *fetch, Remote *file, const char *path, GError **error) {
    for (Extent gap;;) {
        if (!fetch->stat)
            fetch_start(fetch, file);
        bool taken = take_answers(fetch, remote_connection(file), error);
        bool whole = taken && !extents_find_gap(fetch->have, fetch->range, &gap);
        bool finished = whole && file_attributes(file, fetch->stat, path, &fetch->after, error);
        drop_requests(fetch);
        if (!taken || whole)
            return finished;
    }
}
