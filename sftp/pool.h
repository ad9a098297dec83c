/* The connections to one account. It opens more under load and again after a cut, and never has
 * more than it may. Reference counted and safe from any thread. */
#pragma once

#include "core/retry.h"
#include "sftp/account.h"
#include "sftp/connection.h"

typedef struct Pool Pool;
typedef struct Slots Slots;

/* Takes over the account. */
Pool *pool_new(Account *account, const SftpOptions *options);
Pool *pool_ref(Pool *pool);
void pool_unref(Pool *pool);

const Account *pool_account(const Pool *pool);
Slots *pool_slots(const Pool *pool);
Traffic *pool_traffic(Pool *pool);
/* Before it is started. */
void pool_set_most_connections(Pool *pool, unsigned most);
/* Logs in unless it has, on this thread and with no retry. Only this may use the terminal. */
bool pool_start(Pool *pool, GError **error);
/* Makes every call fail from now on, also those that wait. */
void pool_stop(Pool *pool);

/* The connection with the least to do, or NULL if there is none just now. */
Connection *pool_peek(Pool *pool);
/* Whether the server is OpenSSH, whose files are plain files. */
bool pool_is_openssh(Pool *pool);

/* Repeats work that a cut has broken, for as long as an outage is waited out:
 *
 *     g_auto(Attempt) attempt = {pool};
 *     while (attempt_next(&attempt, error))
 *         if (work(attempt.connection, &attempt.failure))
 *             return true;
 *     return false; */
typedef struct {
    Pool *pool;
    Connection *connection;
    GError *failure;
    bool repeated; /* an earlier one may have had its effect unheard */
    Retry retry;
} Attempt;

bool attempt_next(Attempt *attempt, GError **error);
/* After progress, an outage counts as a new one. */
void attempt_note_progress(Attempt *attempt);
void attempt_clear(Attempt *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

/* Both take over the call, and give its finished future if it succeeded. */
Future *connection_ask(Connection *connection, Call *call, GError **error);
/* For a call that does no harm if it is repeated. */
Future *pool_ask(Pool *pool, Call *call, GError **error);
