/* The socket on which a daemon tells its status. It goes past the mount, whose threads may all be
 * waiting for the store just when somebody wants to know why. */
#pragma once

#include "core/error.h"

typedef struct Channel Channel;

/* Answers root and the daemon's own user with what `describe` gives, on a thread of its own. */
Channel *channel_open(const char *mountpoint, char *(*describe)(void *data), void *data,
                      GError **error);
void channel_close(Channel *channel);

char *channel_ask(const char *mountpoint, GError **error);
