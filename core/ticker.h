/* Calls a function again and again on a thread of its own, the first time at once. */
#pragma once

typedef struct Ticker Ticker;

/* `tick` is told how many calls came before. */
Ticker *ticker_start(const char *name, double seconds, void (*tick)(void *data, unsigned count),
                     void *data);
/* Waits for a call that is under way. */
void ticker_stop(Ticker *ticker);
