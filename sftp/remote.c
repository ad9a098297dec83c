#include "sftp/remote.h"

#include <stdatomic.h>

#include "core/log.h"
#include "core/sync.h"

#define SLOT_POLL_SECONDS 0.002
/* One that has rested for less is in the middle of a transfer. */
#define RESTED_SECONDS 0.25
#define LONGEST_PROBE_SECONDS 5.0

struct Slots {
    pthread_mutex_t probing; /* held while a lower limit is tried out */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned limit, open;
    bool evicts;
    double unsure_until; /* the limit is only a guess, and holds until then; else 0 */
    GQueue resting;      /* of Remote, the longest first */
    GQueue closing;      /* of Future */
};

struct Remote {
    Slots *slots;
    Connection *connection;
    GBytes *handle;
    atomic_bool has_bulk, has_writes;

    unsigned users;
    GList rest;
    double rests_since;
    Future *closed;
};

Slots *slots_new(bool evicts) {
    Slots *slots = g_new(Slots, 1);
    *slots = (Slots){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                     UINT_MAX, .evicts = evicts};
    return slots;
}

void slots_free(Slots *slots) {
    g_queue_clear_full(&slots->closing, (GDestroyNotify)future_unref);
    g_free(slots);
}

static unsigned taken_locked(Slots *slots) {
    while (slots->closing.length > 0 && future_is_done(g_queue_peek_head(&slots->closing)))
        future_unref(g_queue_pop_head(&slots->closing));
    return slots->open + slots->closing.length;
}

static void close_locked(Remote *remote) {
    Slots *slots = remote->slots;
    if (remote->closed)
        return;
    if (remote->users == 0)
        g_queue_unlink(&slots->resting, &remote->rest);
    Call *call = remote_call(remote, FXP_CLOSE, FXP_STATUS);
    /* A gateway stores the file only now. */
    call->slow = remote->has_writes;
    remote->closed = remote_send_in_order(remote, call);
    g_queue_push_tail(&slots->closing, future_ref(remote->closed));
    slots->open--;
    pthread_cond_broadcast(&slots->changed);
}

/* On a mere guess a file being written stays open, since a gateway would publish it. */
static void evict_locked(Slots *slots) {
    for (const GList *link = slots->evicts ? slots->resting.head : NULL; link; link = link->next) {
        Remote *remote = link->data;
        if (clock_now() > remote->rests_since + RESTED_SECONDS &&
            !(remote->has_writes && slots->unsure_until)) {
            close_locked(remote);
            return;
        }
    }
}

/* Tells how many others there are. */
static bool take_slot(Slots *slots, unsigned allowed, unsigned *others, GError **error) {
    LOCKED(&slots->lock);
    slots->limit = MIN(slots->limit, allowed);
    while ((*others = taken_locked(slots)) >= slots->limit &&
           !(slots->unsure_until && clock_now() > slots->unsure_until)) {
        if (slots->open >= slots->limit)
            evict_locked(slots);
        cond_wait_for(&slots->changed, &slots->lock,
                      slots->closing.length > 0 ? SLOT_POLL_SECONDS : GIVE_UP_POLL_SECONDS);
        if (!future_may_keep_waiting(error))
            return false;
    }
    slots->open++;
    return true;
}

static unsigned return_slot(Slots *slots) {
    LOCKED(&slots->lock);
    slots->open--;
    pthread_cond_broadcast(&slots->changed);
    return taken_locked(slots);
}

static Remote *open_in_slot(Slots *slots, Connection *connection, Call *open, unsigned *others,
                            GError **error) {
    if (!take_slot(slots, connection_most_open(connection), others, error))
        return NULL;
    g_autoptr(Future) opened = connection_send(connection, call_ref(open));
    const Reply *reply = future_get(opened, error);
    if (!reply) {
        connection_disown_handle(connection, opened);
        unsigned now = return_slot(slots);
        *others = MAX(*others, now);
        return NULL;
    }
    Remote *remote = g_atomic_rc_box_new(Remote);
    *remote = (Remote){slots, connection_ref(connection), g_bytes_ref(reply->bytes), .users = 1,
                       .rest.data = remote};
    return remote;
}

static unsigned set_limit(Slots *slots, unsigned limit, bool is_sure) {
    LOCKED(&slots->lock);
    unsigned before = slots->limit;
    slots->limit = limit;
    slots->unsure_until = is_sure               ? 0
                          : slots->unsure_until ? slots->unsure_until
                                                : clock_now() + LONGEST_PROBE_SECONDS;
    pthread_cond_broadcast(&slots->changed);
    return before;
}

static bool refuses_folder_too(Slots *slots, Connection *connection) {
    g_autoptr(Call) open = call_on_path(FXP_OPENDIR, FXP_HANDLE, ".");
    g_autoptr(GError) failure = NULL;
    Remote *folder = open_in_slot(slots, connection, open, &(unsigned){0}, &failure);
    g_clear_pointer(&folder, remote_unref);
    return error_code(failure) == REFUSED;
}

/* A server has no word for "too many". It is taken to mean that if it gives in with fewer. */
static Remote *open_among_fewer(Slots *slots, Connection *connection, Call *open, unsigned others,
                                GError **error) {
    LOCKED(&slots->probing);
    bool is_sure = refuses_folder_too(slots, connection);
    unsigned before = set_limit(slots, 1, false), beside = 0;
    for (unsigned limit = MIN(others, before);; limit = MAX(limit / 2, 1)) {
        set_limit(slots, limit, is_sure);
        g_autoptr(GError) failure = NULL;
        Remote *remote = open_in_slot(slots, connection, open, &beside, &failure);
        if (!remote && limit > 1 && error_code(failure) == REFUSED)
            continue;
        /* The folder may have slipped in between two files. Those open now have been for long. */
        if (!is_sure && error_code(failure) == REFUSED && beside > 0 &&
            refuses_folder_too(slots, connection)) {
            is_sure = true;
            continue;
        }
        set_limit(slots, remote ? limit : before, true);
        if (remote && limit < before)
            log_debug("keeping to %u open files", limit);
        if (!remote)
            error_copy(error, failure);
        return remote;
    }
}

Remote *remote_open(Pool *pool, Connection *connection, Call *given, GError **error) {
    g_autoptr(Call) open = given;
    g_autoptr(GError) failure = NULL;
    unsigned others = 0;
    Remote *remote = open_in_slot(pool_slots(pool), connection, open, &others, &failure);
    if (error_code(failure) == REFUSED && others > 0 && !connection_is_openssh(connection))
        return open_among_fewer(pool_slots(pool), connection, open, others, error);
    if (!remote)
        error_copy(error, failure);
    return remote;
}

Remote *remote_open_file(Pool *pool, Connection *connection, const char *path, uint32_t flags,
                         const Attributes *attributes, GError **error) {
    Call *call = call_on_path(FXP_OPEN, FXP_HANDLE, path);
    call_add_u32(call, flags);
    call_add_attributes(call, attributes ? attributes : &(Attributes){0});
    Remote *remote = remote_open(pool, connection, call, error);
    if (remote)
        remote->has_writes = flags & FXF_WRITE;
    return remote;
}

Remote *remote_ref(Remote *remote) {
    return g_atomic_rc_box_acquire(remote);
}

static void remote_clear(void *data) {
    Remote *remote = data;
    future_unref(remote_close(remote));
    connection_unref(remote->connection);
    g_bytes_unref(remote->handle);
}

void remote_unref(Remote *remote) {
    g_atomic_rc_box_release_full(remote, remote_clear);
}

bool remote_use(Remote *remote) {
    Slots *slots = remote->slots;
    LOCKED(&slots->lock);
    if (connection_is_cut(remote->connection))
        close_locked(remote);
    if (!remote->closed && remote->users++ == 0)
        g_queue_unlink(&slots->resting, &remote->rest);
    return !remote->closed;
}

void remote_rest(Remote *remote) {
    Slots *slots = remote->slots;
    LOCKED(&slots->lock);
    remote->rests_since = clock_now();
    if (--remote->users == 0 && !remote->closed)
        g_queue_push_tail_link(&slots->resting, &remote->rest);
    pthread_cond_broadcast(&slots->changed);
}

Connection *remote_connection(const Remote *remote) {
    return remote->connection;
}

static Call *with_handle(const Remote *remote, Call *call) {
    size_t length;
    const void *handle = g_bytes_get_data(remote->handle, &length);
    call_add_string(call, handle, length);
    return call;
}

Call *remote_call(const Remote *remote, PacketType type, PacketType answer) {
    return with_handle(remote, call_new(type, answer));
}

Call *remote_extended_call(const Remote *remote, const char *extension) {
    return with_handle(remote, call_on_path(FXP_EXTENDED, FXP_STATUS, extension));
}

Future *remote_send(Remote *remote, Call *call) {
    if (call->bulk)
        remote->has_bulk = true;
    return connection_send(remote->connection, call);
}

Future *remote_send_in_order(Remote *remote, Call *call) {
    call->bulk |= remote->has_bulk;
    return remote_send(remote, call);
}

Future *remote_close(Remote *remote) {
    LOCKED(&remote->slots->lock);
    close_locked(remote);
    return remote->closed;
}
