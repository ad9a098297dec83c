/* The files whose writing failed and that were not written again since. Shells ignore errors from
 * close, so `hourfs unmount` reports these once more. Safe from any thread. */
#pragma once

#include "fs/state.h"

Unstored *unstored_new(void);
void unstored_free(Unstored *unstored);

void unstored_add(Unstored *unstored, const char *path, const GError *cause);
void unstored_remove(Unstored *unstored, const char *path);
/* A line for each of the first few, or an empty string. */
char *unstored_report(Unstored *unstored);
