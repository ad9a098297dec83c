/* Fills a buffer from an open file, with all its requests in flight at once. What has arrived is
 * kept, so it can go on with another handle after a cut. Used by one thread. */
#pragma once

#include "core/extents.h"
#include "sftp/state.h"

typedef struct {
    Buffer *into;
    Extent range; /* of the file; its end is lowered to the file's */
    bool bulk;
    bool looks_past; /* find out whether the file goes on after the range */
    bool goes_on;
    Attributes after; /* of the file once it was read; none if the server does not tell */
    uint64_t arrived;

    Extents *have;
    GArray *asked;
    Future *stat;
} Fetch;

/* `into` has its blocks, and is as long as what is wanted from `offset`. */
Fetch fetch_into(Buffer *into, uint64_t offset);
bool fetch_new(Fetch *fetch, Budget *budget, uint64_t offset, uint64_t length, GError **error);
void fetch_clear(Fetch *fetch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fetch, fetch_clear)

/* Sends the requests for what is missing, and does not wait. */
void fetch_start(Fetch *fetch, Remote *file);
/* Starts it if need be. `path` is asked about if the server tells nothing of an open file. */
bool fetch_finish(Fetch *fetch, Remote *file, const char *path, GError **error);

static inline uint64_t fetch_length(const Fetch *fetch) {
    return fetch->range.end - fetch->range.start;
}

/* The attributes of an open file, from the future of its FXP_FSTAT or else from its path. */
bool file_attributes(Remote *file, Future *stat, const char *path, Attributes *attributes,
                     GError **error);
