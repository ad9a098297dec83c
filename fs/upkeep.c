#include "fs/upkeep.h"

#include <malloc.h>

#include "core/sync.h"
#include "fs/folders.h"
#include "fs/rsync.h"

#define TICK_SECONDS 0.5
#define TICKS_PER_TRIM 20
#define TICKS_PER_TIDY 120
/* Copy tools make folders well ahead of their files, so a marker waits until writing pauses. */
#define QUIET_SECONDS 1.0
#define LONGEST_UNMARKED_SECONDS 600.0

struct Upkeep {
    GPtrArray *sources;
    void (*first)(void *data);
    void *data;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool stopping;
};

static bool wait_for_tick(Upkeep *upkeep) {
    LOCKED(&upkeep->lock);
    if (!upkeep->stopping)
        cond_wait_for(&upkeep->stopped, &upkeep->lock, TICK_SECONDS);
    return !upkeep->stopping;
}

static void tidy(void *source, void *unused) {
    const Fs *fs = source;
    Store *store = fs->lake->store;
    if (store->ops->tidy && !fs->options->read_only)
        store->ops->tidy(store);
}

static void attend(void *source, void *tick) {
    Fs *fs = source;
    bool quiet = fs->committing == 0 && clock_now() > fs->last_write + QUIET_SECONDS;
    folders_write_markers(fs->folders, "", quiet ? 0 : LONGEST_UNMARKED_SECONDS, NULL);
    rsync_sweep(fs);
    if (*(unsigned *)tick % TICKS_PER_TRIM == 0) {
        lake_trim(fs->lake);
        malloc_trim(0);
    }
    if (*(unsigned *)tick % TICKS_PER_TIDY == 0)
        tidy(fs, NULL);
}

static void *run(void *data) {
    Upkeep *upkeep = data;
    /* First, or a file that is copied again after a crash would make way for its own orphan. */
    g_ptr_array_foreach(upkeep->sources, tidy, NULL);
    upkeep->first(upkeep->data);
    for (unsigned tick = 1; tick == 1 || wait_for_tick(upkeep); tick++)
        g_ptr_array_foreach(upkeep->sources, attend, &tick);
    return NULL;
}

Upkeep *upkeep_start(Session *session, void (*first)(void *data), void *data) {
    Upkeep *upkeep = g_new(Upkeep, 1);
    *upkeep = (Upkeep){.sources = session->sources,
                       .first = first,
                       .data = data,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .stopped = PTHREAD_COND_INITIALIZER};
    upkeep->thread = thread_start("upkeep", run, upkeep);
    return upkeep;
}

static void ask_to_stop(Upkeep *upkeep) {
    LOCKED(&upkeep->lock);
    upkeep->stopping = true;
    pthread_cond_signal(&upkeep->stopped);
}

void upkeep_stop(Upkeep *upkeep) {
    ask_to_stop(upkeep);
    pthread_join(upkeep->thread, NULL);
    g_free(upkeep);
}
