/* The thread that does what no request asks for: markers, cleaning up, giving memory back. */
#pragma once

#include "fs/state.h"

typedef struct Upkeep Upkeep;

/* Its first act is to call `first`, which may wait for the mount. */
Upkeep *upkeep_start(Session *session, void (*first)(void *data), void *data);
void upkeep_stop(Upkeep *upkeep);
