#include "fs/upkeep.h"

#include <malloc.h>

#include "core/sync.h"
#include "core/ticker.h"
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
    Ticker *ticker;
};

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

static void on_tick(void *data, unsigned count) {
    Upkeep *upkeep = data;
    if (count == 0) {
        /* First, or a file that is copied again after a crash would make way for its own orphan. */
        g_ptr_array_foreach(upkeep->sources, tidy, NULL);
        upkeep->first(upkeep->data);
    }
    g_ptr_array_foreach(upkeep->sources, attend, &(unsigned){count + 1});
}

Upkeep *upkeep_start(Session *session, void (*first)(void *data), void *data) {
    Upkeep *upkeep = g_memdup2(&(Upkeep){session->sources, first, data}, sizeof(Upkeep));
    upkeep->ticker = ticker_start("upkeep", TICK_SECONDS, on_tick, upkeep);
    return upkeep;
}

void upkeep_stop(Upkeep *upkeep) {
    ticker_stop(upkeep->ticker);
    g_free(upkeep);
}
