/* Writes on their way to one file. Each is kept until the server has taken it, and is sent again
 * after a cut. A long run of them is spread over several connections. Used by one thread at a time.
 */
#pragma once

#include "sftp/state.h"

typedef struct {
    SftpStore *store;
    char *path;         /* NULL once the file is removed */
    uint32_t flags;     /* to open it again with */
    uint64_t size;      /* with all that was sent */
    uint64_t sure_size; /* what the server has acknowledged of that */
    GPtrArray *lanes;   /* of Remote; the first is for all but spread writes */
    GQueue writes;      /* oldest first */
    uint64_t in_flight;
    bool spreads, is_spread;
    GError *failure; /* of a write; final */
} Outflow;

/* Takes over `path`, and `file`, which rests. */
void outflow_init(Outflow *flow, SftpStore *store, char *path, Remote *file, uint32_t flags,
                  uint64_t size);
void outflow_clear(Outflow *flow);

bool outflow_write(Outflow *flow, uint64_t offset, const void *data, size_t length, GError **error);
/* Lends the first handle, in use. If need be it opens the file again, checks that it is the same,
 * and repeats the writes that were lost. Calls sent in order on it take effect after all writes. */
Remote *outflow_use(Outflow *flow, Attempt *attempt);
/* Waits for all writes. */
bool outflow_drain(Outflow *flow, Attempt *attempt);
/* For one that is drained. If the server refuses the new flags, it goes on as it was. */
bool outflow_reopen(Outflow *flow, uint32_t flags, Attempt *attempt);
/* Closes all handles, and fails if the server objects. */
bool outflow_close(Outflow *flow, Attempt *attempt);
