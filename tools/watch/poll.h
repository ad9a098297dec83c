/* One look at the source: reads what is new, many files at once, and delivers it in key order. */
#pragma once

#include "tools/watch/decode.h"
#include "tools/watch/sink.h"
#include "tools/watch/state.h"

typedef struct {
    Decoder decoder;
    GRegex *match; /* may be NULL */
    double settle;
    State *state;
    Sink *sink;
    GHashTable *bad; /* the versions of files that were at fault, by key */
} Watch;

/* Fails if any file did. EPIPE means that nobody reads the records any more. */
bool poll_run(const Watch *watch, GError **error);
