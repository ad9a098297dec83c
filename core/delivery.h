/* Takes one draft to its key in a lake. For a landing it picks that key so that no earlier landing
 * is destroyed. Used by one thread at a time, and for one commit. */
#pragma once

#include "core/draft.h"
#include "core/lake.h"

/* Where a file is to go. */
typedef struct {
    char *path;      /* as the writer named it */
    char *partition; /* that it lands in, or NULL to be stored at `path` itself */
    /* The described object that it overwrites, or NULL. For a landing, that is one which this same
     * file stored before, or which it appends to. */
    Object *replaces;
} Place;

void place_assign(Place *place, const Place *other);
void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)
/* The key, unless a landing finds it taken. */
char *place_key(const Place *place);

typedef struct {
    Object *base;      /* the object whose bytes it starts with, or NULL */
    char **properties; /* to be stored with it; may be NULL */
    Buffer *bytes;     /* where writes collect; NULL for the lake's budget */
    bool keep_sent;
    const char *token; /* to repeat an earlier attempt that may have succeeded; else NULL */
} DeliveryStart;

typedef struct Delivery Delivery;

Delivery *delivery_new(Lake *lake, const DeliveryStart *start, GError **error);
/* Aborts it unless it was committed. */
void delivery_free(Delivery *delivery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Delivery, delivery_free)

Draft *delivery_draft(Delivery *delivery);
/* Starts streaming if the draft has grown large enough. `mtime` may be NO_TIME. */
bool delivery_stream(Delivery *delivery, const Place *place, int64_t mtime, GError **error);
/* Aborts streaming. Returns whether the draft can still go to another place. */
bool delivery_turn_back(Delivery *delivery);

/* Returns the object that now has the bytes. `stored` is false if that is an earlier landing which
 * had them already. If it streams, `place` must be the one that it streams to. */
Object *delivery_commit(Delivery *delivery, const Place *place, int64_t mtime, bool *stored,
                        GError **error);
