/* A file or folder that is open on the server. Some servers allow only a few, or one: then those
 * that rest are closed to make room, and their owners open them again. So a thread must not open
 * one while it uses another. Reference counted and safe from any thread. */
#pragma once

#include "sftp/pool.h"

typedef struct Remote Remote;

/* Unless it `evicts`, those that open wait for the others to close. */
Slots *slots_new(bool evicts);
void slots_free(Slots *slots);

/* Takes over the call that opens it. It is in use until remote_rest. */
Remote *remote_open(Pool *pool, Connection *connection, Call *open, GError **error);
Remote *remote_open_file(Pool *pool, Connection *connection, const char *path, uint32_t flags,
                         const Attributes *attributes, GError **error);
Remote *remote_ref(Remote *remote);
/* The last closes it. */
void remote_unref(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_unref)

/* False if it was closed or its connection is cut. Calls may be sent only while it is in use. */
bool remote_use(Remote *remote);
void remote_rest(Remote *remote);

Connection *remote_connection(const Remote *remote);
/* The start of a call about it. */
Call *remote_call(const Remote *remote, PacketType type, PacketType answer);
Call *remote_extended_call(const Remote *remote, const char *extension);
Future *remote_send(Remote *remote, Call *call);
/* As remote_send, but no call overtakes an earlier one. */
Future *remote_send_in_order(Remote *remote, Call *call);
/* Closes it after the calls that were sent, unless it is closed. Lends the future of that. */
Future *remote_close(Remote *remote);
