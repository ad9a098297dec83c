#include "sftp/outflow.h"

#include "sftp/fetch.h"

#define SMALLEST_WINDOW (256 * KIB)
#define LARGEST_WINDOW (32 * MIB)
/* What four connections have in flight, and as much to follow. */
#define WINDOWS_AHEAD 8
/* So that a run of tiny writes is held up too. */
#define WRITE_OVERHEAD KIB
#define BULK_FROM MIB
#define SPREAD_FROM (4 * MIB)

typedef struct {
    uint64_t offset;
    GBytes *bytes;
    Future *taken;
} Write;

static void write_free(void *data) {
    g_autofree Write *write = data;
    future_cancel(write->taken);
    future_unref(write->taken);
    g_bytes_unref(write->bytes);
}

void outflow_init(Outflow *flow, SftpStore *store, char *path, Remote *file, uint32_t flags,
                  uint64_t size) {
    *flow = (Outflow){store,
                      path,
                      flags,
                      size,
                      size,
                      g_ptr_array_new_with_free_func((GDestroyNotify)remote_unref),
                      .spreads = pool_is_openssh(store->pool)};
    g_ptr_array_add(flow->lanes, file);
    store->editors++;
}

void outflow_clear(Outflow *flow) {
    flow->store->editors--;
    g_queue_clear_full(&flow->writes, write_free);
    g_ptr_array_unref(flow->lanes);
    g_clear_error(&flow->failure);
    g_free(flow->path);
}

static void send_write(const Outflow *flow, Remote *lane, Write *write) {
    Call *call = remote_call(lane, FXP_WRITE, FXP_STATUS);
    call->payload = g_bytes_ref(write->bytes);
    call->weight = (uint32_t)g_bytes_get_size(write->bytes);
    call->bulk = flow->in_flight > BULK_FROM;
    call_add_u64(call, write->offset);
    call_add_u32(call, call->weight);
    g_clear_pointer(&write->taken, future_unref);
    write->taken = remote_send_in_order(lane, call);
}

/* Anything but a cut means that bytes are lost for good. */
static bool note_failure(Outflow *flow, Attempt *attempt) {
    struct statvfs space = {.f_bavail = 1};
    Store *store = &flow->store->store;
    int code = error_code(attempt->failure);
    if (code == REFUSED && store->in_place->measure(store, &space, NULL) && space.f_bavail == 0)
        attempt->failure->code = ENOSPC;
    else if (code == REFUSED)
        error_prefix(&attempt->failure, "its disk or quota may be full; ");
    if (code != CUT && code != EINTR && !flow->failure)
        flow->failure = g_error_copy(attempt->failure);
    return false;
}

/* The oldest first, so that what has to be repeated is repeated in its order. */
static bool collect(Outflow *flow, uint64_t allowed, Attempt *attempt) {
    for (Write *write; (write = g_queue_peek_head(&flow->writes));) {
        if (flow->in_flight <= allowed && !future_is_done(write->taken))
            return true;
        if (!future_wait(write->taken, &attempt->failure))
            return note_failure(flow, attempt);
        size_t length = g_bytes_get_size(write->bytes);
        flow->sure_size = MAX(flow->sure_size, write->offset + length);
        flow->in_flight -= length + WRITE_OVERHEAD;
        write_free(g_queue_pop_head(&flow->writes));
        attempt_note_progress(attempt);
    }
    flow->is_spread = false;
    return true;
}

bool outflow_drain(Outflow *flow, Attempt *attempt) {
    return collect(flow, 0, attempt);
}

bool outflow_close(Outflow *flow, Attempt *attempt) {
    for (unsigned i = 0; i < flow->lanes->len; i++)
        remote_close(flow->lanes->pdata[i]);
    bool closed = outflow_drain(flow, attempt);
    for (unsigned i = 0; i < flow->lanes->len; i++)
        if (!future_wait(remote_close(flow->lanes->pdata[i]), closed ? &attempt->failure : NULL) &&
            closed)
            closed = note_failure(flow, attempt);
    g_ptr_array_set_size(flow->lanes, 0);
    return closed;
}

/* The size is all that there is to tell the file by. An appended one may have other writers. */
static Remote *open_again(Outflow *flow, Connection *connection, uint32_t flags, GError **error) {
    if (!flow->path) {
        error_set(error, ESTALE, "it was removed, and cannot be opened again");
        return NULL;
    }
    g_autoptr(Remote) file =
        remote_open_file(flow->store->pool, connection, flow->path, flags, NULL, error);
    if (!file || (flags & FXF_APPEND))
        return g_steal_pointer(&file);
    g_autoptr(Future) stat = remote_send(file, remote_call(file, FXP_FSTAT, FXP_ATTRS));
    Attributes now;
    if (!file_attributes(file, stat, flow->path, &now, error))
        return NULL;
    if (now.size >= flow->sure_size && now.size <= flow->size)
        return g_steal_pointer(&file);
    error_set(error, ESTALE, "it has changed on the server while it was being written");
    return NULL;
}

bool outflow_reopen(Outflow *flow, uint32_t flags, Attempt *attempt) {
    Remote *file = open_again(flow, attempt->connection, flags, &attempt->failure);
    if (!file)
        return false;
    remote_rest(file);
    bool closed = outflow_close(flow, attempt);
    g_ptr_array_add(flow->lanes, file);
    flow->flags = flags;
    return closed;
}

static Remote *resume(Outflow *flow, Attempt *attempt) {
    if (!outflow_close(flow, attempt) && error_code(attempt->failure) != CUT)
        return NULL;
    g_clear_error(&attempt->failure);
    /* Repeated writes go to their offsets, or an append that did arrive would be there twice. */
    uint32_t flags = flow->writes.length > 0 ? flow->flags & ~(uint32_t)FXF_APPEND : flow->flags;
    Remote *file = open_again(flow, attempt->connection, flags, &attempt->failure);
    if (!file)
        return NULL;
    g_ptr_array_add(flow->lanes, file);
    flow->is_spread = false;
    for (const GList *link = flow->writes.head; link; link = link->next)
        send_write(flow, file, link->data);
    return file;
}

static Remote *use_first_lane(Outflow *flow, Attempt *attempt) {
    if (flow->failure) {
        error_copy(&attempt->failure, flow->failure);
        return NULL;
    }
    bool sound = flow->lanes->len > 0;
    for (unsigned i = 1; i < flow->lanes->len; i++)
        sound &= !connection_is_cut(remote_connection(flow->lanes->pdata[i]));
    if (sound && remote_use(flow->lanes->pdata[0]))
        return flow->lanes->pdata[0];
    Remote *file = resume(flow, attempt);
    /* Once the lost writes are through, it must append again. */
    while (file && flow->writes.length > 0 && (flow->flags & FXF_APPEND)) {
        remote_rest(file);
        file = outflow_close(flow, attempt) ? resume(flow, attempt) : NULL;
    }
    return file;
}

Remote *outflow_use(Outflow *flow, Attempt *attempt) {
    Remote *file = use_first_lane(flow, attempt);
    /* Only OpenSSH is known to keep the order of the calls on one handle. */
    bool in_order = !flow->is_spread && pool_is_openssh(flow->store->pool);
    if (!file || in_order || outflow_drain(flow, attempt))
        return file;
    remote_rest(file);
    return NULL;
}

/* The handle on the connection with the least to do, in use, or NULL. */
static Remote *use_idlest_lane(Outflow *flow) {
    g_autoptr(Connection) idlest = pool_peek(flow->store->pool);
    for (unsigned i = 0; i < flow->lanes->len; i++)
        if (remote_connection(flow->lanes->pdata[i]) == idlest)
            return remote_use(flow->lanes->pdata[i]) ? flow->lanes->pdata[i] : NULL;
    Remote *lane = idlest ? open_again(flow, idlest, flow->flags, NULL) : NULL;
    if (lane)
        g_ptr_array_add(flow->lanes, lane);
    flow->spreads = lane || !idlest || connection_is_cut(idlest);
    return lane;
}

static void send_pieces(Outflow *flow, Remote *lane, uint64_t offset, const char *data,
                        size_t length) {
    size_t most = connection_write_size(remote_connection(lane));
    for (size_t done = 0; done < length; done += most) {
        Write *write = g_new(Write, 1);
        *write = (Write){offset + done, g_bytes_new(data + done, MIN(most, length - done))};
        flow->in_flight += g_bytes_get_size(write->bytes) + WRITE_OVERHEAD;
        g_queue_push_tail(&flow->writes, write);
        send_write(flow, lane, write);
    }
    flow->size = MAX(flow->size, offset + length);
}

static uint64_t window_of(const Outflow *flow, const Remote *lane) {
    uint64_t share = budget_size(flow->store->budget) / 2 / flow->store->editors;
    uint64_t useful = WINDOWS_AHEAD * connection_largest_window(remote_connection(lane));
    return CLAMP(MIN(share, useful), SMALLEST_WINDOW, LARGEST_WINDOW);
}

bool outflow_write(Outflow *flow, uint64_t offset, const void *data, size_t length,
                   GError **error) {
    /* Only writes that extend the file may overtake each other: they cannot overlap. */
    bool extends = offset >= flow->size;
    bool must_drain = !extends && flow->is_spread;
    g_auto(Attempt) attempt = {flow->store->pool};
    while (attempt_next(&attempt, error)) {
        Remote *first = use_first_lane(flow, &attempt);
        bool has_room = first && collect(flow, must_drain ? 0 : window_of(flow, first), &attempt);
        bool spreads = has_room && flow->spreads && extends && flow->size >= SPREAD_FROM &&
                       !(flow->flags & FXF_APPEND);
        Remote *other = spreads ? use_idlest_lane(flow) : NULL;
        flow->is_spread |= other && other != first;
        if (has_room)
            send_pieces(flow, other ? other : first, offset, data, length);
        if (other)
            remote_rest(other);
        if (first)
            remote_rest(first);
        if (has_room)
            return true;
    }
    return false;
}
