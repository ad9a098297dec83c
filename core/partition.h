/* A partition template such as year=%Y/month=%m/day=%d/hour=%H, in a time zone. Immutable. */
#pragma once

#include <stdint.h>

#include "core/error.h"

#define PARTITION_DEFAULT "year=%Y/month=%m/day=%d/hour=%H"

typedef struct Partitioning Partitioning;

Partitioning *partitioning_new(const char *template, const char *zone_name, GError **error);
void partitioning_free(Partitioning *partitioning);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partitioning, partitioning_free)

const char *partitioning_template(const Partitioning *partitioning);
unsigned partitioning_depth(const Partitioning *partitioning);
/* The text that every partition starts with. */
const char *partitioning_lead(const Partitioning *partitioning);
/* The partition of a time in nanoseconds, as folders with a closing slash. */
char *partitioning_format(const Partitioning *partitioning, int64_t time);

typedef struct {
    unsigned levels; /* how many of the template's folders matched */
    size_t length;   /* the bytes that they take */
    int64_t rank;    /* larger for a later partition */
} PartitionMatch;

/* Matches as many whole folders as it can at the start of `path`. */
PartitionMatch partitioning_match(const Partitioning *partitioning, const char *path);
/* Where a partition starts in `path`, or NULL if the path is in none. The first folders of one
 * count too, if they are named like year=2027: digits alone could be anything. */
const char *partitioning_find(const Partitioning *partitioning, const char *path,
                              PartitionMatch *match);
