/* Remembers what a stat told about objects that came from a listing, and fetches it ahead once the
 * requests look like a scan. Safe from any thread. */
#pragma once

#include "core/store.h"

typedef struct Details Details;

Details *details_new(Store *store, double lifetime);
void details_free(Details *details);

/* The future of a stat of `listed`. Sets `ahead` to how many of the objects that follow it are
 * worth passing to details_prefetch now. */
Future *details_get(Details *details, const Object *listed, size_t *ahead);
void details_prefetch(Details *details, const GPtrArray *listed);
/* Records a change: a described object, or NULL for a removal. */
void details_note(Details *details, const char *key, Object *object);
