#include "sftp/connection.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "core/io.h"
#include "core/sync.h"

#define LIMITS "limits@openssh.com"
#define PROTOCOL_VERSION 3
/* Every server takes this much. */
#define SAFE_CHUNK (32 * KIB)
#define LARGEST_CHUNK (255 * KIB)
#define SMALLEST_READ 512
/* What a write or its data's reply has beside the bytes, with the longest handle of the draft. */
#define PACKET_OVERHEAD 300
#define OUTPUT_BATCH (128 * KIB)
#define INPUT_STEP (256 * KIB)
#define SLOW_PATIENCE_FACTOR 10

/* The window on data in flight grows until requests start to queue. More would delay every other
 * call, and OpenSSH slows to a third when its replies pile up. */
#define TOLERATED_DELAY 0.008
#define TOLERATED_STRETCH 1.4
#define SMALLEST_WINDOW (512 * KIB)
#define FIRST_WINDOW (2 * MIB)
#define LARGEST_WINDOW (32 * MIB)
/* Bytes a second. Beyond what this fills a round trip with, data only waits in the server's
 * buffers, which costs it CPU time. */
#define FASTEST_RATE 1e9

typedef struct {
    Call *call;
    Future *future;
    double sent_at;
} Exchange;

struct Connection {
    pthread_t thread;
    Traffic *traffic;
    double patience;
    int wake;
    Future *version;
    bool is_openssh;
    uint32_t write_size, most_open;
    atomic_uint read_size;
    _Atomic uint64_t load;
    _Atomic double round_trip;
    atomic_bool closing, cut;

    pthread_mutex_t lock;
    GQueue urgent, bulk;
    bool woken;          /* the thread will look at the queues again unasked */
    GPtrArray *disowned; /* futures of handles to close when they come */

    /* The thread's own. */
    Transport *transport;
    GHashTable *in_flight; /* by id */
    uint32_t last_id;
    unsigned slow_in_flight;
    uint64_t window, weight_in_flight;
    GByteArray *input, *output;
    size_t output_sent;
    double last_progress;
};

/* Takes over all three. */
static void conclude(Connection *connection, Exchange *exchange, Reply *reply, GError *failure) {
    connection->load -= exchange->call->weight;
    call_unref(exchange->call);
    future_finish(exchange->future, reply, (GDestroyNotify)reply_free, failure);
    future_unref(exchange->future);
    g_free(exchange);
}

static void fail(Connection *connection, Exchange *exchange, int code, const char *message) {
    GError *failure = NULL;
    error_set(&failure, code, "%s", message);
    conclude(connection, exchange, NULL, failure);
}

static Exchange *take_next(Connection *connection) {
    LOCKED(&connection->lock);
    GQueue *queue = connection->urgent.length > 0 ? &connection->urgent : &connection->bulk;
    const Exchange *next = g_queue_peek_head(queue);

    bool fits = next && (next->call->weight == 0 || future_is_cancelled(next->future) ||
                         connection->weight_in_flight < connection->window);
    connection->woken = fits;
    return fits ? g_queue_pop_head(queue) : NULL;
}

static void fill_output(Connection *connection) {
    g_byte_array_set_size(connection->output, 0);
    connection->output_sent = 0;
    for (Exchange *next;
         connection->output->len < OUTPUT_BATCH && (next = take_next(connection));) {
        if (future_is_cancelled(next->future)) {
            fail(connection, next, ECANCELED, "it is no longer needed");
            continue;
        }
        next->sent_at = clock_now();
        if (g_hash_table_size(connection->in_flight) == 0)
            connection->last_progress = next->sent_at;
        connection->weight_in_flight += next->call->weight;
        connection->slow_in_flight += next->call->slow;
        g_hash_table_insert(connection->in_flight, GUINT_TO_POINTER(++connection->last_id), next);
        connection->traffic->requests++;
        call_serialize(next->call, connection->last_id, connection->output);
    }
}

static void steer_window(Connection *connection, const Exchange *answered) {
    double took = clock_now() - answered->sent_at;
    uint64_t weight = answered->call->weight;
    connection->round_trip = MIN(connection->round_trip, took);
    uint64_t wanted = took < connection->round_trip * TOLERATED_STRETCH + TOLERATED_DELAY
                          ? connection->window + weight
                          : connection->window - weight / 2;
    connection->window = CLAMP(wanted, SMALLEST_WINDOW, connection_largest_window(connection));
    connection->weight_in_flight -= weight;
    connection->slow_in_flight -= answered->call->slow;
}

static bool answers(const Reply *reply, const Call *call) {
    if (reply->type == FXP_STATUS && reply->status != 0)
        return true;
    return reply->type == call->answer && reply->data_length <= call->weight;
}

static Future *take_disowned(Connection *connection) {
    LOCKED(&connection->lock);
    for (unsigned i = 0; i < connection->disowned->len; i++)
        if (future_is_done(connection->disowned->pdata[i]))
            return g_ptr_array_steal_index_fast(connection->disowned, i);
    return NULL;
}

static void close_disowned(Connection *connection) {
    for (Future *opening; (opening = take_disowned(connection)); future_unref(opening)) {
        const Reply *reply = future_get(opening, NULL);
        if (!reply)
            continue;
        Call *call = call_new(FXP_CLOSE, FXP_STATUS);
        call_add_string(call, reply_span(reply).at, reply_span(reply).left);
        future_unref(connection_send(connection, call));
    }
}

void connection_disown_handle(Connection *connection, Future *opening) {
    {
        LOCKED(&connection->lock);
        g_ptr_array_add(connection->disowned, future_ref(opening));
    }
    close_disowned(connection);
}

static bool dispatch(Connection *connection, Span packet, GError **error) {
    Span data = {0};
    g_autoptr(Reply) reply = reply_parse(packet, &data, error);
    if (!reply)
        return false;
    if (!future_is_done(connection->version)) {
        if (reply->type != FXP_VERSION || reply->id != PROTOCOL_VERSION)
            return error_set(error, EPROTO, "the server does not speak SFTP version 3");
        future_finish(connection->version, g_steal_pointer(&reply), (GDestroyNotify)reply_free,
                      NULL);
        return true;
    }
    Exchange *exchange = g_hash_table_lookup(connection->in_flight, GUINT_TO_POINTER(reply->id));
    if (!exchange || !answers(reply, exchange->call))
        return error_set(error, EPROTO, "the server sent a reply that fits no request");
    g_hash_table_remove(connection->in_flight, GUINT_TO_POINTER(reply->id));
    steer_window(connection, exchange);
    const Call *call = exchange->call;
    GError *failure = NULL;
    if (reply_check(reply, &failure) && data.left > 0 && call->sink &&
        !future_is_cancelled(exchange->future))
        buffer_write(call->sink, call->sink_offset, data.at, data.left, &failure);
    bool opens = call->answer == FXP_HANDLE;
    conclude(connection, exchange, g_steal_pointer(&reply), failure);
    if (opens)
        close_disowned(connection);
    return true;
}

static bool dispatch_whole_packets(Connection *connection, GError **error) {
    Span rest = {connection->input->data, connection->input->len};
    while (rest.left >= 4) {
        Span after = rest;
        uint32_t length = span_take_u32(&(Span){rest.at, rest.left});
        if (length > LARGEST_PACKET && !future_is_done(connection->version))
            return error_set(error, EPROTO,
                             "the server sent text instead of SFTP; does a login script print?");
        if (length > LARGEST_PACKET)
            return error_set(error, EPROTO, "the server sent a packet of %u bytes", length);
        Span packet = span_take_string(&after);
        if (packet.broken)
            break;
        if (!dispatch(connection, packet, error))
            return false;
        rest = after;
    }
    g_byte_array_remove_range(connection->input, 0, connection->input->len - (unsigned)rest.left);
    return true;
}

/* Reading no further than the packet's end, if that is known, saves moving what follows it. */
static size_t input_wanted(const GByteArray *input) {
    size_t whole = 4 + (size_t)span_take_u32(&(Span){input->data, input->len});
    return input->len >= 4 && whole > SAFE_CHUNK ? whole - input->len + 4 : INPUT_STEP;
}

static bool move_bytes(Connection *connection, bool *moved, GError **error) {
    Transport *transport = connection->transport;
    GByteArray *input = connection->input, *output = connection->output;
    if (connection->output_sent == output->len)
        fill_output(connection);
    ssize_t sent = transport->write(transport, output->data + connection->output_sent,
                                    output->len - connection->output_sent);
    connection->output_sent += (size_t)MAX(sent, 0);

    size_t had = input->len, wanted = input_wanted(input);
    g_byte_array_set_size(input, (unsigned)(had + wanted));
    ssize_t got = transport->read(transport, input->data + had, wanted);
    g_byte_array_set_size(input, (unsigned)(had + (size_t)MAX(got, 0)));
    connection->traffic->bytes_sent += (uint64_t)MAX(sent, 0);
    connection->traffic->bytes_received += (uint64_t)MAX(got, 0);
    *moved = sent > 0 || got > 0;
    if (got > 0)
        return dispatch_whole_packets(connection, error);
    return (sent >= 0 && got == 0) || error_set(error, CUT, "the connection was cut");
}

static bool await_server(Connection *connection, GError **error) {
    bool owed =
        g_hash_table_size(connection->in_flight) > 0 || !future_is_done(connection->version);
    double patience =
        connection->patience * (connection->slow_in_flight ? SLOW_PATIENCE_FACTOR : 1);
    if (owed && clock_now() > connection->last_progress + patience)
        return error_set(error, CUT, "the server was silent for %.0f s", patience);
    connection->transport->wait(connection->transport,
                                connection->output_sent < connection->output->len, connection->wake,
                                owed ? 250 : -1);
    eventfd_read(connection->wake, &(eventfd_t){0});
    return true;
}

static void fail_all(Connection *connection, const GError *cause) {
    LOCKED(&connection->lock);
    connection->cut = true;
    if (!future_is_done(connection->version))
        future_finish(connection->version, NULL, NULL, g_error_copy(cause));
    GHashTableIter each;
    g_hash_table_iter_init(&each, connection->in_flight);
    for (void *exchange; g_hash_table_iter_next(&each, NULL, &exchange);)
        fail(connection, exchange, error_code(cause), cause->message);
    for (Exchange *exchange; (exchange = g_queue_pop_head(&connection->urgent)) ||
                             (exchange = g_queue_pop_head(&connection->bulk));)
        fail(connection, exchange, CUT, cause->message);
}

static void *run(void *data) {
    Connection *connection = data;
    g_autoptr(GError) cause = NULL;
    connection->last_progress = clock_now();
    for (bool moved; move_bytes(connection, &moved, &cause);) {
        if (connection->closing)
            error_set(&cause, CUT, "the connection was closed");
        else if (moved)
            connection->last_progress = clock_now();
        else
            await_server(connection, &cause);
        if (cause)
            break;
    }
    /* First, so that its successor is never one connection too many. */
    connection->transport->close(connection->transport);
    fail_all(connection, cause);
    return NULL;
}

Connection *connection_new(Transport *transport, double patience, Traffic *traffic) {
    Connection *connection = g_atomic_rc_box_new(Connection);
    *connection =
        (Connection){.patience = patience,
                     .traffic = traffic,
                     .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                     .version = future_new(),
                     .is_openssh = transport->is_openssh,
                     .write_size = SAFE_CHUNK,
                     .most_open = UINT32_MAX,
                     .read_size = SAFE_CHUNK,
                     .round_trip = INFINITY,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .disowned = g_ptr_array_new_with_free_func((GDestroyNotify)future_unref),
                     .transport = transport,
                     .in_flight = g_hash_table_new(NULL, NULL),
                     .window = FIRST_WINDOW,
                     .input = g_byte_array_sized_new(INPUT_STEP),
                     .output = g_byte_array_sized_new(OUTPUT_BATCH)};
    connection->thread = thread_start("sftp", run, connection);
    return connection;
}

static uint32_t chunk_within(uint64_t packet, uint64_t limit) {
    uint64_t room = packet > PACKET_OVERHEAD ? packet - PACKET_OVERHEAD : 1;
    return (uint32_t)MIN(MIN(limit ? limit : SAFE_CHUNK, LARGEST_CHUNK),
                         packet ? room : UINT64_MAX);
}

/* A server may hang up on a client that exceeds one. It gives 0 for one that it does not know. */
static void take_limits(Connection *connection, Span limits) {
    uint64_t packet = span_take_u64(&limits);
    connection->read_size = chunk_within(packet, span_take_u64(&limits));
    connection->write_size = chunk_within(packet, span_take_u64(&limits));
    uint64_t handles = span_take_u64(&limits);
    connection->most_open = handles ? (uint32_t)MIN(handles, UINT32_MAX) : UINT32_MAX;
}

bool connection_greet(Connection *connection, GError **error) {
    if (!future_wait(connection->version, error))
        return false;
    /* Another program may serve SFTP behind OpenSSH's sshd. */
    connection->is_openssh &= connection_offers(connection, POSIX_RENAME);
    if (!connection_offers(connection, LIMITS))
        return true;
    g_autoptr(Future) asked =
        connection_send(connection, call_on_path(FXP_EXTENDED, FXP_EXTENDED_REPLY, LIMITS));
    const Reply *reply = future_get(asked, NULL);
    if (reply)
        take_limits(connection, reply_span(reply));
    return true;
}

void connection_close(Connection *connection) {
    connection->closing = true;
    eventfd_write(connection->wake, 1);
    pthread_join(connection->thread, NULL);
}

Connection *connection_ref(Connection *connection) {
    return g_atomic_rc_box_acquire(connection);
}

static void connection_clear(void *data) {
    Connection *connection = data;
    fd_close(&connection->wake);
    future_unref(connection->version);
    g_hash_table_unref(connection->in_flight);
    g_ptr_array_unref(connection->disowned);
    g_byte_array_unref(connection->input);
    g_byte_array_unref(connection->output);
}

void connection_unref(Connection *connection) {
    g_atomic_rc_box_release_full(connection, connection_clear);
}

Future *connection_send(Connection *connection, Call *call) {
    Future *future = future_new();
    Exchange *exchange = g_memdup2(&(Exchange){call, future_ref(future)}, sizeof(Exchange));
    connection->load += call->weight;
    LOCKED(&connection->lock);
    if (connection->cut) {
        fail(connection, exchange, CUT, "the connection was cut");
        return future;
    }
    g_queue_push_tail(call->bulk ? &connection->bulk : &connection->urgent, exchange);
    if (!connection->woken)
        eventfd_write(connection->wake, 1);
    connection->woken = true;
    return future;
}

bool connection_is_cut(Connection *connection) {
    return connection->cut;
}

uint64_t connection_load(Connection *connection) {
    return connection->load;
}

double connection_round_trip(Connection *connection) {
    return connection->round_trip;
}

uint64_t connection_largest_window(Connection *connection) {
    double trip = connection->round_trip;
    return (uint64_t)MIN(MIB + trip * FASTEST_RATE, LARGEST_WINDOW);
}

bool connection_offers(const Connection *connection, const char *extension) {
    /* Another version of an extension is, by OpenSSH's rule, an incompatible one. */
    const char *known = g_str_equal(extension, STATVFS) ? "2" : "1";
    for (Span pairs = reply_span(future_get(connection->version, NULL)); pairs.left > 0;) {
        Span name = span_take_string(&pairs);
        if (span_is(span_take_string(&pairs), known) && span_is(name, extension))
            return true;
    }
    return false;
}

bool connection_is_openssh(const Connection *connection) {
    return connection->is_openssh;
}

uint32_t connection_read_size(Connection *connection) {
    return connection->read_size;
}

uint32_t connection_write_size(const Connection *connection) {
    return connection->write_size;
}

unsigned connection_most_open(const Connection *connection) {
    return connection->most_open;
}

void connection_note_short_read(Connection *connection, size_t length) {
    connection->read_size = MIN(MAX((uint32_t)length, SMALLEST_READ), connection->read_size);
}
