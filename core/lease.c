#include "core/lease.h"

#include <signal.h>
#include <unistd.h>

#include "core/log.h"
#include "core/process.h"
#include "core/reader.h"
#include "core/sync.h"

#define FORMAT_LINE "hourfs lease 1"
#define LARGEST_LEASE 4096
#define RENEW_SECONDS 5.0
/* Others take it over once they have seen it unchanged for this long. */
#define EXPIRY_SECONDS 30.0
#define SURE_SECONDS 20.0
#define WATCH_SECONDS 1.0
/* A request that a process sent just before it died may still take effect. */
#define LAST_WORDS_SECONDS 1.0

enum { LINE_FORMAT, LINE_HOST, LINE_SYSTEM, LINE_PID, LINE_START, LINE_TOKEN, LINES };

struct Lease {
    const Transfers *transfers;
    char *key, *holder;
    pthread_t keeper;
    Object *written;
    char *token; /* of the write that is being tried */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    double sure_until;
    unsigned failures;
    GError *failure;
    bool ending;
};

/* The same for all processes that share their process ids. */
static char *this_system(void) {
    g_autofree char *boot = NULL, *pids = g_file_read_link("/proc/self/ns/pid", NULL);
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL) || !pids)
        return g_uuid_string_random();
    return g_strconcat(g_strchomp(boot), " ", pids, NULL);
}

/* Its start in clock ticks; empty if it is hidden from us, and NULL if it has ended. */
static char *start_of(pid_t pid) {
    g_auto(GStrv) fields = process_stat(pid);
    if (!fields)
        return kill(pid, 0) != 0 && errno == ESRCH ? NULL : g_strdup("");
    return *fields[STAT_STATE] == 'Z' ? NULL : g_strdup(fields[STAT_START]);
}

static bool write_text(Lease *lease, const char *text, GError **error) {
    Target target = {lease->key, lease->written ? lease->written->version : NULL, lease->token,
                     NO_TIME};
    g_autoptr(Object) written = put_text(lease->transfers, &target, text, error);
    if (!written)
        return false;
    object_assign(&lease->written, written);
    g_free(lease->token);
    lease->token = g_uuid_string_random();
    return true;
}

/* The token makes each version differ. */
static bool renew(Lease *lease, GError **error) {
    double began = clock_now();
    g_autofree char *text = g_strconcat(lease->holder, lease->token, "\n", NULL);
    if (!write_text(lease, text, error))
        return false;
    LOCKED(&lease->lock);
    lease->sure_until = began + SURE_SECONDS;
    pthread_cond_broadcast(&lease->changed);
    return true;
}

/* NULL unless it is a lease. */
static GStrv split_lease(const char *text, pid_t *pid) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint64 number;
    if (g_strv_length(lines) < LINES || !g_str_equal(lines[LINE_FORMAT], FORMAT_LINE) ||
        !g_ascii_string_to_unsigned(lines[LINE_PID], 10, 1, INT32_MAX, &number, NULL))
        return NULL;
    *pid = (pid_t)number;
    return g_steal_pointer(&lines);
}

static bool is_held(char **lines, GError **error) {
    return error_set(error, EBUSY, "process %s on %s is at it", lines[LINE_PID], lines[LINE_HOST]);
}

/* Succeeds if it is not renewed. Sets `found` to what is there in the end. */
static bool watch(Store *store, const char *key, char **lines, Object **found, GError **error) {
    g_autoptr(Object) first = object_ref(*found);
    log_info("waiting up to %.0f s to see whether process %s on %s is still at work",
             EXPIRY_SECONDS, lines[LINE_PID], lines[LINE_HOST]);
    for (double end = clock_now() + EXPIRY_SECONDS;
         clock_now() < end && object_same(*found, first);)
        if (!future_sleep(WATCH_SECONDS, error) || !store_stat(store, key, found, error))
            return false;
    return !*found || object_same(*found, first) || is_held(lines, error);
}

/* Succeeds if nobody has the lease at `key`, and sets `found` to what is left of it. */
static bool check_free(const Transfers *transfers, const char *key, Object **found,
                       GError **error) {
    if (!store_stat(transfers->store, key, found, error))
        return false;
    if (!*found || (*found)->size == 0)
        return true;
    g_autoptr(GError) failure = NULL;
    g_autofree char *text = read_whole(transfers, *found, LARGEST_LEASE, &failure);
    if (error_code(failure) == ESTALE)
        return error_set(error, EBUSY, "another process is at it");
    if (!text)
        return error_copy(error, failure);
    pid_t pid;
    g_auto(GStrv) lines = split_lease(text, &pid);
    if (!lines)
        return error_set(
            error, EINVAL,
            "'%s' is no lease that this version knows; delete it if no other hourfs is at work",
            key);
    g_autofree char *system = this_system();
    if (!g_str_equal(lines[LINE_SYSTEM], system) ||
        !g_str_equal(lines[LINE_HOST], g_get_host_name()))
        return watch(transfers->store, key, lines, found, error);
    g_autofree char *start = pid == getpid() ? NULL : start_of(pid);
    if (start && (!*start || g_str_equal(start, lines[LINE_START])))
        return is_held(lines, error);
    return future_sleep(LAST_WORDS_SECONDS, error) &&
           store_stat(transfers->store, key, found, error);
}

static void keep_key(void *keys, const Object *item) {
    if (!key_is_folder(item->key))
        g_ptr_array_add(keys, g_strdup(item->key));
}

/* Asked once ours is written, so that of two rivals at least one sees the other. */
static bool check_no_strangers(const Lease *lease, const char *folder, const char *kin,
                               GError **error) {
    Store *store = lease->transfers->store;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    if (!store->ops->list(store, &(Listing){.prefix = folder, .visit = keep_key, .data = keys},
                          error))
        return false;
    for (unsigned i = 0; i < keys->len; i++) {
        g_autoptr(Object) left = NULL;
        if (g_str_has_suffix(keys->pdata[i], kin))
            continue;
        if (!check_free(lease->transfers, keys->pdata[i], &left, error))
            return false;
        if (left)
            store->ops->remove(store, left->key, left->version, NULL);
    }
    return true;
}

static bool is_ending(void *data) {
    Lease *lease = data;
    LOCKED(&lease->lock);
    return lease->ending && lease->sure_until < clock_now() + SURE_SECONDS - 2 * RENEW_SECONDS;
}

static bool is_lost(const GError *failure) {
    return error_code(failure) == ESTALE || error_code(failure) == EEXIST;
}

/* Takes over `failure`, which may be NULL. */
static bool rest(Lease *lease, GError *failure) {
    LOCKED(&lease->lock);
    g_clear_error(&lease->failure);
    lease->failure = failure;
    lease->failures += failure != NULL;
    pthread_cond_broadcast(&lease->changed);
    double due =
        failure ? clock_now() + WATCH_SECONDS : lease->sure_until - SURE_SECONDS + RENEW_SECONDS;
    while (!lease->ending && clock_now() < due)
        cond_wait_for(&lease->changed, &lease->lock, due - clock_now());
    return !lease->ending && !is_lost(failure);
}

static void *keep(void *data) {
    Lease *lease = data;
    future_swap_give_up((GiveUp){is_ending, lease});
    for (GError *failure = NULL; rest(lease, g_steal_pointer(&failure));)
        renew(lease, &failure);
    return NULL;
}

static void lease_free(Lease *lease) {
    object_assign(&lease->written, NULL);
    g_clear_error(&lease->failure);
    g_free(lease->key);
    g_free(lease->holder);
    g_free(lease->token);
    g_free(lease);
}

Lease *lease_take(const Transfers *transfers, const char *folder, const char *name, const char *kin,
                  GError **error) {
    g_autofree char *system = this_system(), *start = start_of(getpid());
    Lease *lease = g_new(Lease, 1);
    *lease = (Lease){.transfers = transfers,
                     .key = g_strconcat(folder, name, NULL),
                     .holder = g_strdup_printf(FORMAT_LINE "\n%s\n%s\n%d\n%s\n", g_get_host_name(),
                                               system, getpid(), start),
                     .token = g_uuid_string_random(),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    g_autoptr(GError) failure = NULL;
    if (!check_free(transfers, lease->key, &lease->written, &failure) || !renew(lease, &failure)) {
        if (is_lost(failure))
            error_set(error, EBUSY, "another process has just begun");
        else
            error_copy(error, failure);
        lease_free(lease);
        return NULL;
    }
    lease->keeper = thread_start("lease", keep, lease);
    if (!check_no_strangers(lease, folder, kin, error))
        g_clear_pointer(&lease, lease_release);
    return lease;
}

bool lease_check(Lease *lease, GError **error) {
    LOCKED(&lease->lock);
    for (unsigned failures = lease->failures;;) {
        if (is_lost(lease->failure))
            return error_set(error, EBUSY,
                             "another process has taken over, as this one could not renew '%s'",
                             lease->key);
        if (clock_now() < lease->sure_until)
            return true;
        if (lease->failure && lease->failures != failures)
            return error_copy(error, lease->failure);
        cond_wait_for(&lease->changed, &lease->lock, GIVE_UP_POLL_SECONDS);
        if (!future_may_keep_waiting(error))
            return false;
    }
}

static void end_keeping(Lease *lease) {
    LOCKED(&lease->lock);
    lease->ending = true;
    pthread_cond_broadcast(&lease->changed);
}

void lease_release(Lease *lease) {
    Store *store = lease->transfers->store;
    end_keeping(lease);
    pthread_join(lease->keeper, NULL);
    g_autoptr(GError) failure = NULL;
    /* An empty one is free too, for credentials that may not delete. */
    if (!lease->failure &&
        !store->ops->remove(store, lease->key, lease->written->version, &failure) &&
        error_code(failure) == EACCES)
        write_text(lease, "", NULL);
    lease_free(lease);
}
