/* One SFTP session with many requests in flight, on a thread of its own. Reference counted and safe
 * from any thread. */
#pragma once

#include "core/future.h"
#include "core/traffic.h"
#include "sftp/transport.h"
#include "sftp/wire.h"

#define POSIX_RENAME "posix-rename@openssh.com"
#define STATVFS "statvfs@openssh.com"

typedef struct Connection Connection;

/* Takes over the transport. It is cut if the server owes a reply and is silent for `patience`. */
Connection *connection_new(Transport *transport, double patience, Traffic *traffic)
    __attribute__((returns_nonnull));
/* Waits for the server's first words. Nothing else but closing may come before. */
bool connection_greet(Connection *connection, GError **error);
/* Cuts it and waits for its thread. Once, before the last reference goes. */
void connection_close(Connection *connection);
Connection *connection_ref(Connection *connection);
void connection_unref(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_unref)

/* Takes over the call. The future gives its Reply, or fails as reply_check does, or with CUT. Calls
 * leave in order, except that bulk ones wait for the others. Cancelling drops one that has not
 * left.
 */
Future *connection_send(Connection *connection, Call *call);

/* For a call that opens something, which its caller has no more use for. */
void connection_disown_handle(Connection *connection, Future *opening);

bool connection_is_cut(Connection *connection);
/* The file bytes that wait or are in flight. */
uint64_t connection_load(Connection *connection);
/* The shortest round trip so far, in seconds. */
double connection_round_trip(Connection *connection);
/* The most file bytes that it will have in flight. */
uint64_t connection_largest_window(Connection *connection);

bool connection_offers(const Connection *connection, const char *extension);
bool connection_is_openssh(const Connection *connection);
/* The most bytes to move with one request. */
uint32_t connection_read_size(Connection *connection);
uint32_t connection_write_size(const Connection *connection);
/* The most handles that the server says it allows. */
unsigned connection_most_open(const Connection *connection);
/* For a server that gave only this much though the file went on. */
void connection_note_short_read(Connection *connection, size_t length);
