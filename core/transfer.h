/* What moving bytes to and from a store needs, and how a file is cut into parts. */
#pragma once

#include "core/store.h"

#define DEFAULT_PART_BYTES (8 * MIB)
#define MOST_PARTS 10000

typedef struct {
    uint64_t first_size; /* a multiple of BLOCK_BYTES */
    bool grows;          /* later parts are larger, so that a stream of 5 TiB fits */
} PartPlan;

Part part_plan_get(PartPlan plan, unsigned index);
unsigned part_plan_index(PartPlan plan, uint64_t offset);
/* The largest file that fits. */
uint64_t part_plan_capacity(PartPlan plan);

typedef struct {
    Store *store;
    Budget *budget;
    PartPlan parts;
    uint64_t threshold;   /* files up to this size go up in one request */
    unsigned concurrency; /* the most requests that are in flight */
} Transfers;

Object *put_text(const Transfers *transfers, const Target *target, const char *text,
                 GError **error);
