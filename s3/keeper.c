#include "s3/keeper.h"

#include "core/log.h"
#include "core/sync.h"
#include "s3/key_chain.h"

#define AHEAD_SECONDS 900.0
#define SHORTEST_PAUSE_SECONDS 0.5
/* A source may fail for a while, or go on giving the same keys until they have nearly run out. */
#define AGAIN_SECONDS 30.0
/* After a refusal, a source is left alone for this many times as long as it took to answer. */
#define REST_FACTOR 20
#define SHORTEST_REST_SECONDS 0.1

struct Keeper {
    KeyQuery query;
    char *profile;
    pthread_t renewer;

    pthread_mutex_t asking; /* taken before `lock` */
    double rests_until;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    Credentials *keys;
    unsigned generation;
    bool is_closing;
};

Credentials *keeper_get(Keeper *keeper, unsigned *generation) {
    LOCKED(&keeper->lock);
    *generation = keeper->generation;
    return credentials_ref(keeper->keys);
}

static bool renew(Keeper *keeper, GError **error) {
    g_autoptr(Credentials) found = NULL;
    if (!key_chain_find(&keeper->query, &found, error))
        return false;
    LOCKED(&keeper->lock);
    /* A file that is being rewritten must not make this process somebody else. */
    if (!found || !g_str_equal(found->source, keeper->keys->source))
        return error_set(error, EACCES, "%s has none now", keeper->keys->source);
    keeper->generation += !credentials_equal(found, keeper->keys);
    credentials_unref(keeper->keys);
    keeper->keys = g_steal_pointer(&found);
    pthread_cond_signal(&keeper->changed);
    return true;
}

static bool is_past(Keeper *keeper, unsigned generation) {
    LOCKED(&keeper->lock);
    return keeper->generation != generation;
}

bool keeper_has_newer(Keeper *keeper, unsigned generation) {
    LOCKED(&keeper->asking);
    double began = clock_now();
    if (!is_past(keeper, generation) && began >= keeper->rests_until) {
        g_autoptr(GError) failure = NULL;
        if (!renew(keeper, &failure))
            log_debug("no newer AWS keys: %s", failure->message);
        keeper->rests_until =
            clock_now() + MAX((clock_now() - began) * REST_FACTOR, SHORTEST_REST_SECONDS);
    }
    return is_past(keeper, generation);
}

static double seconds_to_renewal(const Credentials *keys, bool last_failed) {
    double left = (double)keys->expires - (double)g_get_real_time() / G_USEC_PER_SEC;
    double pause = left > 0 ? MAX(left - AHEAD_SECONDS, left / 2) : AGAIN_SECONDS;
    return MAX(last_failed ? MIN(pause, AGAIN_SECONDS) : pause, SHORTEST_PAUSE_SECONDS);
}

/* False once it is closing. */
static bool await_renewal(Keeper *keeper, bool last_failed) {
    LOCKED(&keeper->lock);
    while (!keeper->is_closing) {
        if (keeper->keys->expires == 0) {
            pthread_cond_wait(&keeper->changed, &keeper->lock);
            continue;
        }
        double pause = seconds_to_renewal(keeper->keys, last_failed), due = clock_now() + pause;
        cond_wait_for(&keeper->changed, &keeper->lock, pause);
        if (clock_now() + 0.01 >= due)
            break;
    }
    return !keeper->is_closing;
}

static void *keep_renewing(void *data) {
    Keeper *keeper = data;
    for (bool failed = false; await_renewal(keeper, failed);) {
        LOCKED(&keeper->asking);
        g_autoptr(GError) failure = NULL;
        if ((failed = !renew(keeper, &failure)))
            log_warning("cannot renew the AWS keys, and will try again: %s", failure->message);
    }
    return NULL;
}

bool keeper_open(const KeyQuery *query, Keeper **keeper, GError **error) {
    Credentials *keys;
    if (!key_chain_find(query, &keys, error))
        return false;
    if (!keys)
        return true;
    log_debug("the AWS keys are from %s", keys->source);
    Keeper *made = *keeper = g_new(Keeper, 1);
    *made = (Keeper){*query,
                     g_strdup(query->profile),
                     .asking = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER,
                     .keys = keys};
    made->query.profile = made->profile;
    made->renewer = thread_start("keys", keep_renewing, made);
    return true;
}

static void tell_to_close(Keeper *keeper) {
    LOCKED(&keeper->lock);
    keeper->is_closing = true;
    pthread_cond_signal(&keeper->changed);
}

void keeper_free(Keeper *keeper) {
    tell_to_close(keeper);
    pthread_join(keeper->renewer, NULL);
    credentials_unref(keeper->keys);
    g_free(keeper->profile);
    g_free(keeper);
}
