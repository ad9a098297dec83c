/* All that a server sends, in pieces of any size. Each call ends once, and gets no reply of another
 * kind and no more data than it asked for. */
#include "core/sync.h"

/* It runs on this thread instead, so that a run can be repeated. */
#define thread_start(...) ((pthread_t)0)
#include "sftp/connection.c" // NOLINT(bugprone-suspicious-include)
#include "tests/fuzz/target.h"

#define ASKED_BYTES 16

typedef struct {
    Transport transport;
    Span rest;
    size_t step;
} Script;

static ssize_t play(Transport *transport, void *out, size_t length) {
    Script *script = (Script *)transport;
    length = MIN(MIN(length, script->step), script->rest.left);
    memcpy(out, script->rest.at, length);
    script->rest = (Span){script->rest.at + length, script->rest.left - length};
    return length > 0 ? (ssize_t)length : -1;
}

static ssize_t swallow(Transport *transport, const void *data, size_t length) {
    return (ssize_t)length;
}

static void do_nothing(Transport *transport) {}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static const PacketType kinds[] = {FXP_DATA, FXP_STATUS, FXP_HANDLE, FXP_EXTENDED_REPLY};
    if (length == 0)
        return 0;
    Script script = {{play, swallow, NULL, do_nothing}, {bytes + 1, length - 1}, *bytes + 1U};
    static Traffic traffic;
    g_autoptr(Connection) connection = connection_new(&script.transport, 1, &traffic);
    Future *futures[G_N_ELEMENTS(kinds)];
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        Call *call = call_new(FXP_READ, kinds[i]);
        call->weight = ASKED_BYTES;
        futures[i] = connection_send(connection, call);
    }
    run(connection);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autoptr(Future) future = futures[i];
        g_assert(future_is_done(future));
        const Reply *reply = future_get(future, NULL);
        g_assert(!reply || (reply->type == kinds[i] && reply->data_length <= ASKED_BYTES));
        if (reply && reply->type == FXP_EXTENDED_REPLY)
            take_limits(connection, reply_span(reply));
    }
    g_assert(connection_load(connection) == 0 && connection_most_open(connection) > 0);
    g_assert(connection_read_size(connection) - 1 < LARGEST_CHUNK &&
             connection_write_size(connection) - 1 < LARGEST_CHUNK);
    if (future_get(connection->version, NULL) && connection_offers(connection, POSIX_RENAME))
        g_assert(memmem(bytes, length, POSIX_RENAME, strlen(POSIX_RENAME)));
    return 0;
}
