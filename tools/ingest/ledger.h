/* The bucket as the record of what has landed. */
#pragma once

#include "core/delivery.h"
#include "tools/ingest/ingest.h"

/* Where a file would go now, without overwriting anything. */
bool ledger_place(Lake *lake, const char *path, Place *place, GError **error);

/* Adds to `suspects` the objects that by name, size and time may be this very delivery, the newest
 * first. Only their bytes can tell. */
bool ledger_find(Lake *lake, const char *path, const Object *file, GPtrArray *suspects,
                 GError **error);
/* Whether a suspect was stored with this file's time. */
bool ledger_has_time(const Object *suspect, const Object *file);
