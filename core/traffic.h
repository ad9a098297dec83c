/* What a transport has asked of its server. Safe from any thread; all zero is a fresh one. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "core/error.h"
#include "core/retry.h"

#define LONGEST_CAUSE 512

typedef struct {
    int64_t time; /* in nanoseconds since 1970, or 0 if there was none */
    char cause[LONGEST_CAUSE];
} LastRetry;

typedef struct {
    _Atomic uint64_t requests, retries, bytes_sent, bytes_received;

    pthread_mutex_t lock;
    LastRetry last;
    double warned_at;
} Traffic;

/* Counts a retry, and warns now and then while one goes on for long. */
void traffic_note_retry(Traffic *traffic, const Retry *retry, const GError *cause);
LastRetry traffic_last_retry(Traffic *traffic);
