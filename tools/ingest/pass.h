/* One run over the source: which files go, when, and how many at once. */
#pragma once

#include "tools/ingest/ingest.h"

/* What one pass of a service hands to the next, so that it need not wait or ask again. */
typedef struct Memory Memory;

Memory *memory_new(void);
void memory_free(Memory *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memory, memory_free)

/* Fails if any file did, or if it could not finish. */
bool pass_run(const Job *job, Memory *memory, GError **error);
