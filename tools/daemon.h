/* Leaves a daemon behind, but only once it has started well. Threads do not survive a fork, so the
 * fork comes first: the child does all the work, with the terminal, while the parent waits. */
#pragma once

#include "core/error.h"

typedef struct {
    int ready_fd;
} Daemon;

/* Returns only in the child. The parent exits: with 0 after daemon_ready, else as the child does.
 */
bool daemon_fork(Daemon *daemon, GError **error);
/* Gives up the terminal and lets the parent exit. */
void daemon_ready(Daemon *daemon);
/* For one that stays in front: tells the service manager that started it, if one did. */
void daemon_notify_ready(void);
