/* A set of 64-bit hashes that forgets each after a time, and the oldest first when it is full.
 * Safe from any thread. */
#pragma once

#include "fs/state.h"

Recent *recent_new(double seconds, unsigned most);
void recent_free(Recent *recent);

void recent_add(Recent *recent, uint64_t hash);
void recent_remove(Recent *recent, uint64_t hash);
bool recent_has(Recent *recent, uint64_t hash);
