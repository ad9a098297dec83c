/* The files whose writing failed and that were not written again since. Shells ignore errors from
 * close, so `hourfs unmount` reports these once more. Safe from any thread. */
#pragma once

#include "fs/state.h"

Unstored *unstored_new(void);
void unstored_free(Unstored *unstored);

void unstored_add(Unstored *unstored, const char *path, const GError *cause);
void unstored_remove(Unstored *unstored, const char *path);
uint64_t unstored_count(Unstored *unstored);
/* Adds a line for each of the first few, which names `source` unless that is NULL. */
void unstored_report(Unstored *unstored, const char *source, GString *report);
