/* Finds the files that are still to be read. */
#pragma once

#include "core/store.h"
#include "tools/watch/state.h"

/* Gives Objects in the order of their keys. `match` may be NULL. A subfolder that cannot be listed
 * is logged, and counted in `unlisted`. */
GPtrArray *news_find(Store *store, const GRegex *match, State *state, unsigned *unlisted,
                     GError **error);
