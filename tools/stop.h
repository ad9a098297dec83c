/* Ends a command cleanly on SIGTERM, SIGINT or SIGHUP. A second signal kills it. */
#pragma once

#include "core/future.h"

void stop_on_signals(void);
bool stop_is_asked(void);

/* For future_swap_give_up. The second leaves a few seconds to finish or undo what was begun. */
extern const GiveUp stop_at_once, stop_soon;
/* False if it was cut short. */
bool stop_or_sleep_until(double time);
