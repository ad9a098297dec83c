/* Takes one file to the bucket, unless it is there. */
#pragma once

#include "tools/ingest/ingest.h"

/* A file up to this size is read in one go. */
#define READ_WHOLE_BYTES (8 * MIB)

/* On success the arrival is decided. ESTALE and ENOENT are about the source file. */
bool land_arrival(Pass *pass, Arrival *arrival, GError **error);
