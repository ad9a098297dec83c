/* DuckDB, loaded when it is first needed. It reads Parquet and runs --transform. Safe from any
 * thread. */
#pragma once

#include "tools/watch/duck_api.h"
#include "tools/watch/rows.h"

typedef struct Duck Duck;

Duck *duck_new(uint64_t memory, const char *temp_folder);
void duck_free(Duck *duck);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Duck, duck_free)

/* A connection, for one thread. There are only as many as there are cores, so this may wait. */
typedef struct {
    Duck *duck;
    DuckConnection *connection;
} DuckSession;

bool duck_session_open(DuckSession *session, Duck *duck, GError **error);
void duck_session_close(DuckSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DuckSession, duck_session_close)

bool duck_execute(const DuckSession *session, const char *sql, GError **error);
/* Whether it parses as one statement. */
bool duck_check_syntax(const DuckSession *session, const char *sql, GError **error);
/* Makes an EBADMSG of one of DuckDB's messages. */
bool duck_failed(const char *message, GError **error);
