#include "sftp/pool.h"

#include <math.h>
#include <stdatomic.h>

#include "core/log.h"
#include "core/sync.h"
#include "core/workers.h"
#include "sftp/remote.h"
#include "sftp/ssh_command.h"
#include "sftp/ssh_library.h"

#define BUSY_BYTES MIB
/* ssh decrypts on a third of libssh2's CPU time, but its small window needs a server this near. */
#define NEAR_SECONDS 0.004
#define LIBRARY_COST 3
/* A login costs both sides more than it gains a short transfer from a near server. */
#define NEAR_BUSY_SECONDS 0.4
#define SHORTEST_PATIENCE 3.0
#define LONGEST_PATIENCE 30.0
/* How long a refusal of keys, or of one more connection, is taken to hold. */
#define REFUSAL_SECONDS 600.0
/* A cut this soon after another login is the server's way of allowing fewer connections. */
#define DISPLACEMENT_SECONDS 2.0

struct Pool {
    Account *account;
    Secrets *secrets;
    Slots *slots;
    Workers *diallers;
    Traffic traffic;
    double retry_seconds;
    unsigned most;
    bool lasts; /* it serves a mount */
    atomic_bool needs_ssh, is_openssh, needs_secret;
    atomic_uint hang_ups;            /* on the password since it last got in */
    _Atomic uint64_t accepted_stamp; /* of the credentials that last got in */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    GPtrArray *connections, *dials;
    const Connection *dear; /* the first, through libssh2, where ssh does better */
    bool stopped, takes_several;
    unsigned fewer; /* the most that the server has allowed, until `fewer_until` */
    double fewer_until, last_login;
    double busy_since, last_busy;

    GError *failure; /* of the last dial that left the pool empty */
    unsigned failures;
    Retry backoff;
    double next_dial;
    uint64_t refused_stamp;
};

typedef struct {
    Pool *pool;
    Dial dial;
} Job;

static void drop_connection(void *connection) {
    connection_close(connection);
    connection_unref(connection);
}

Pool *pool_new(Account *account, const SftpOptions *options) {
    Pool *pool = g_atomic_rc_box_new(Pool);
    *pool = (Pool){.account = account,
                   .secrets = secrets_new(options->password, options->passphrase),
                   .slots = slots_new(!options->opens_once),
                   .diallers = workers_new("dial", options->connections),
                   .retry_seconds = options->retry_seconds,
                   .most = options->connections,
                   .lasts = !options->opens_once,
                   .needs_ssh = account->own_command,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER,
                   .connections = g_ptr_array_new_with_free_func(drop_connection),
                   .dials = g_ptr_array_new()};
    return pool;
}

Pool *pool_ref(Pool *pool) {
    return g_atomic_rc_box_acquire(pool);
}

void pool_stop(Pool *pool) {
    LOCKED(&pool->lock);
    pool->stopped = true;
    for (unsigned i = 0; i < pool->dials->len; i++)
        dial_call_off(pool->dials->pdata[i]);
    g_ptr_array_set_size(pool->connections, 0);
    pthread_cond_broadcast(&pool->changed);
}

static void pool_clear(void *data) {
    Pool *pool = data;
    pool_stop(pool);
    workers_free(pool->diallers);
    g_ptr_array_unref(pool->connections);
    g_ptr_array_unref(pool->dials);
    g_clear_error(&pool->failure);
    slots_free(pool->slots);
    secrets_free(pool->secrets);
    account_free(pool->account);
}

void pool_unref(Pool *pool) {
    g_atomic_rc_box_release_full(pool, pool_clear);
}

const Account *pool_account(const Pool *pool) {
    return pool->account;
}

Slots *pool_slots(const Pool *pool) {
    return pool->slots;
}

Traffic *pool_traffic(Pool *pool) {
    return &pool->traffic;
}

void pool_set_most_connections(Pool *pool, unsigned most) {
    pool->most = most;
}

bool pool_is_openssh(Pool *pool) {
    return pool->is_openssh;
}

static uint64_t stamp_of(const Pool *pool) {
    return account_stamp(pool->account) + secrets_stamp(pool->secrets) + 1;
}

static Dial dial_for(const Pool *pool) {
    return (Dial){.login = {pool->secrets},
                  .patience = CLAMP(pool->retry_seconds / 4, SHORTEST_PATIENCE, LONGEST_PATIENCE),
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .socket = -1};
}

static Transport *open_transport(Pool *pool, Dial *dial, GError **error) {
    if (pool->needs_ssh || dial->prefers_ssh)
        return ssh_command_dial(pool->account, dial, error);
    g_autoptr(GError) failure = NULL;
    Transport *transport = ssh_library_dial(pool->account, dial, &failure);
    if (error_code(failure) == NEEDS_SSH) {
        log_debug("connecting through ssh: %s", failure->message);
        pool->needs_ssh = true;
        return ssh_command_dial(pool->account, dial, error);
    }
    if (transport)
        log_debug("connected through libssh2");
    else
        error_copy(error, failure);
    return transport;
}

static Connection *connect_once(Pool *pool, Dial *dial, uint64_t stamp, GError **error) {
    dial->login.has_worked = stamp == pool->accepted_stamp && pool->hang_ups == 0;
    Transport *transport = open_transport(pool, dial, error);
    g_clear_error(&dial->login.lack);
    if (!transport)
        return NULL;
    Connection *connection = connection_new(transport, dial->patience, &pool->traffic);
    if (!connection_greet(connection, error)) {
        drop_connection(connection);
        return NULL;
    }
    pool->is_openssh = connection_is_openssh(connection);
    pool->accepted_stamp = stamp;
    pool->hang_ups = 0;
    pool->needs_secret = dial->login.was_asked;
    return connection;
}

static void allow_fewer_locked(Pool *pool, const char *reason) {
    pool->fewer = MAX(pool->connections->len, 1);
    pool->fewer_until = clock_now() + REFUSAL_SECONDS;
    log_debug("keeping to %u connections to %s: %s", pool->fewer, pool->account->label, reason);
}

static void prune_locked(Pool *pool) {
    unsigned before = pool->connections->len;
    for (unsigned i = before; i-- > 0;)
        if (connection_is_cut(pool->connections->pdata[i]))
            g_ptr_array_remove_index(pool->connections, i);
    if (!g_ptr_array_find(pool->connections, pool->dear, NULL))
        pool->dear = NULL;
    bool after_login = pool->dials->len > 0 ||
                       (before > 1 && clock_now() < pool->last_login + DISPLACEMENT_SECONDS);
    if (pool->connections->len < before && after_login)
        allow_fewer_locked(pool, "one was cut as another was opened");
}

static void add_locked(Pool *pool, Connection *connection) {
    pool->takes_several = pool->connections->len > 0;
    if (isinf(pool->fewer_until))
        pool->fewer_until = 0;
    g_ptr_array_add(pool->connections, connection);
    g_clear_error(&pool->failure);
    pool->backoff = (Retry){0};
    pool->last_login = clock_now();
}

/* A password that was refused is not sent again, as that could lock the account. */
static void note_failure_locked(Pool *pool, const Dial *dial, uint64_t stamp, const GError *cause) {
    double pause = 0;
    pool->backoff.patience = INFINITY;
    retry_after_failure(&pool->backoff, clock_now(), &pause);
    traffic_note_retry(&pool->traffic, &pool->backoff, cause);
    pool->hang_ups += dial->login.gave_password;
    if (error_code(cause) == EACCES)
        pause = dial->login.gave_password ? INFINITY : REFUSAL_SECONDS;
    if (!pool->failure || error_code(cause) == EACCES)
        log_warning("cannot connect to %s: %s", pool->account->label, cause->message);
    g_clear_error(&pool->failure);
    pool->failure = g_error_copy(cause);
    pool->failures++;
    pool->next_dial = clock_now() + pause;
    pool->refused_stamp = stamp;
}

static void run_dial(void *data) {
    g_autofree Job *job = data;
    Pool *pool = job->pool;
    uint64_t stamp = stamp_of(pool);
    g_autoptr(GError) failure = NULL;
    Connection *connection = connect_once(pool, &job->dial, stamp, &failure);
    LOCKED(&pool->lock);
    prune_locked(pool);
    g_ptr_array_remove(pool->dials, &job->dial);
    if (connection)
        add_locked(pool, connection);
    else if (pool->connections->len > 0)
        allow_fewer_locked(pool, failure->message);
    else if (!pool->stopped)
        note_failure_locked(pool, &job->dial, stamp, failure);
    if (error_code(failure) == EACCES && job->dial.login.gave_password)
        pool->fewer_until = INFINITY;
    if (pool->stopped)
        g_ptr_array_set_size(pool->connections, 0);
    pthread_cond_broadcast(&pool->changed);
}

static bool prefers_ssh_locked(const Pool *pool) {
    return !pool->needs_secret && pool->connections->len > 0 &&
           connection_round_trip(pool->connections->pdata[0]) < NEAR_SECONDS;
}

static void dial_locked(Pool *pool) {
    Job *job = g_memdup2(&(Job){pool, dial_for(pool)}, sizeof(Job));
    job->dial.prefers_ssh = prefers_ssh_locked(pool);
    g_ptr_array_add(pool->dials, &job->dial);
    workers_add(pool->diallers, run_dial, job);
}

bool pool_start(Pool *pool, GError **error) {
    if (pool->accepted_stamp)
        return true;
    Dial dial = dial_for(pool);
    Connection *connection = connect_once(pool, &dial, stamp_of(pool), error);
    secrets_leave_terminal(pool->secrets);
    if (!connection)
        return error_prefix(error, "cannot connect to %s: ", pool->account->label);
    LOCKED(&pool->lock);
    add_locked(pool, connection);
    pool->dear = !pool->needs_ssh && prefers_ssh_locked(pool) ? connection : NULL;
    if (pool->dear && pool->lasts && pool->is_openssh && pool->most > 1)
        dial_locked(pool);
    return true;
}

/* One more at first, in case the server, or the credential, is good for only one. */
static void grow_locked(Pool *pool) {
    double now = clock_now();
    pool->busy_since = now < pool->last_busy + NEAR_BUSY_SECONDS ? pool->busy_since : now;
    pool->last_busy = now;
    if (pool->dear && pool->connections->len > 1 && now < pool->busy_since + NEAR_BUSY_SECONDS)
        return;
    unsigned most = now < pool->fewer_until ? pool->fewer : pool->most;
    if (!pool->takes_several || pool->needs_secret)
        most = MIN(most, pool->connections->len + 1);
    while (pool->connections->len + pool->dials->len < most)
        dial_locked(pool);
}

static uint64_t cost_locked(const Pool *pool, Connection *connection) {
    uint64_t load = connection_load(connection);
    return connection == pool->dear ? (load + BUSY_BYTES) * LIBRARY_COST : load;
}

static Connection *choose_locked(Pool *pool) {
    prune_locked(pool);
    Connection *best = NULL;
    for (unsigned i = 0; i < pool->connections->len; i++)
        if (!best || cost_locked(pool, pool->connections->pdata[i]) < cost_locked(pool, best))
            best = pool->connections->pdata[i];
    if (best && connection_load(best) >= BUSY_BYTES)
        grow_locked(pool);
    return best ? connection_ref(best) : NULL;
}

Connection *pool_peek(Pool *pool) {
    LOCKED(&pool->lock);
    return choose_locked(pool);
}

static bool is_refused_locked(Pool *pool) {
    if (error_code(pool->failure) != EACCES)
        return false;
    if (clock_now() < pool->next_dial && stamp_of(pool) == pool->refused_stamp)
        return true;
    g_clear_error(&pool->failure);
    pool->next_dial = 0;
    return false;
}

static bool give_up(const Pool *pool, const GError *cause, GError **error) {
    return error_set(error, error_code(cause) == EACCES ? EACCES : EIO, "cannot reach %s: %s",
                     pool->account->label, cause->message);
}

static bool await_connection(Attempt *attempt, double not_before, GError **error) {
    Pool *pool = attempt->pool;
    LOCKED(&pool->lock);
    for (unsigned failures = pool->failures; !pool->stopped;) {
        double pause, now = clock_now();
        if (now >= not_before && (attempt->connection = choose_locked(pool)))
            return true;
        if (is_refused_locked(pool) || (pool->failure && failures != pool->failures &&
                                        !retry_after_failure(&attempt->retry, now, &pause)))
            return give_up(pool, pool->failure, error);
        failures = pool->failures;
        if (pool->connections->len + pool->dials->len == 0 && now >= pool->next_dial)
            dial_locked(pool);
        cond_wait_for(&pool->changed, &pool->lock, GIVE_UP_POLL_SECONDS / 2);
        if (!future_may_keep_waiting(error))
            return false;
    }
    return error_set(error, ECANCELED, "the connection to %s is closed", pool->account->label);
}

bool attempt_next(Attempt *attempt, GError **error) {
    double pause = 0;
    attempt->retry.patience = attempt->pool->retry_seconds;
    g_clear_pointer(&attempt->connection, connection_unref);
    g_autoptr(GError) failure = g_steal_pointer(&attempt->failure);
    if (failure && error_code(failure) != CUT)
        return error_copy(error, failure);
    if (failure && !retry_after_failure(&attempt->retry, clock_now(), &pause))
        return give_up(attempt->pool, failure, error);
    if (failure)
        traffic_note_retry(&attempt->pool->traffic, &attempt->retry, failure);
    attempt->repeated |= failure != NULL;
    return await_connection(attempt, clock_now() + pause, error);
}

void attempt_note_progress(Attempt *attempt) {
    attempt->retry.failures = 0;
}

void attempt_clear(Attempt *attempt) {
    g_clear_pointer(&attempt->connection, connection_unref);
    g_clear_error(&attempt->failure);
}

Future *connection_ask(Connection *connection, Call *call, GError **error) {
    g_autoptr(Future) future = connection_send(connection, call);
    return future_wait(future, error) ? g_steal_pointer(&future) : NULL;
}

Future *pool_ask(Pool *pool, Call *given, GError **error) {
    g_autoptr(Call) call = given;
    g_auto(Attempt) attempt = {pool};
    Future *future = NULL;
    while (!future && attempt_next(&attempt, error))
        future = connection_ask(attempt.connection, call_ref(call), &attempt.failure);
    return future;
}
