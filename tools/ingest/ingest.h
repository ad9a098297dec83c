/* What the parts of `hourfs ingest` share. */
#pragma once

#include <stdatomic.h>

#include "core/lake.h"
#include "core/lease.h"
#include "tools/options.h"
#include "tools/progress.h"

/* A file that is being deleted has this before its name, while it is checked one last time. A run
 * that finds one takes it for the delivery that it was. */
#define SET_ASIDE_PREFIX ".hourfs-ingest-"

#define NO_MARKER "no marker yet, or an older one"
#define NOT_REACHED "the run ended first"

typedef enum { AFTER_MOVE, AFTER_DELETE, AFTER_KEEP } Afterwards;

/* What the command was asked to do. */
typedef struct {
    const Options *options;
    Transfers from;
    LakeConfig to;
    Afterwards afterwards;
    char *processed; /* a folder's key, or its absolute path */
    GRegex *match;   /* may be NULL */
    double settle;
    unsigned shard, shards;
} Job;

typedef enum { OUTCOME_LANDED, OUTCOME_THERE, OUTCOME_LEFT, OUTCOME_FAILED, OUTCOMES } Outcome;

/* One file in the source. */
typedef struct {
    Object *listed;
    char *path;     /* that it was delivered as, and lands under */
    Object *marker; /* NULL if none is needed or there */
    double ripe_at; /* when a second look can tell that it has settled, by clock_now */
    bool lacks_marker;

    bool decided;
    Outcome outcome;
    char *reason; /* why it was left or failed */
    char *key;    /* that has its bytes */
    char *moved_to;
    uint64_t size;
    bool has_crc;
    uint32_t crc;
} Arrival;

typedef struct Report Report;

/* One look through the source, and the work that it finds. */
typedef struct {
    const Job *job;
    Lake *lake;
    Lease *lease;
    Report *report;
    Progress *progress;
    atomic_bool broken; /* a server is away or the lease is lost, so nothing more is begun */

    pthread_mutex_t lock;
    GHashTable *made_folders;
} Pass;

Arrival *arrival_new(const Object *listed, const char *path);
void arrival_free(Arrival *arrival);
/* `reason` may be NULL. */
void arrival_decide(Arrival *arrival, Outcome outcome, const char *reason);
