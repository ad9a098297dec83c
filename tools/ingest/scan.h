/* Finds this shard's files in the source. Those that cannot go are decided already. */
#pragma once

#include "tools/ingest/ingest.h"

/* Gives Arrivals, sorted by path. A subfolder that cannot be listed is one, and has failed. */
GPtrArray *scan_source(const Job *job, GError **error);
