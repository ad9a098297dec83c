/* Checks an object that is read in pieces, which no store can vouch for one by one, against its
 * stored checksum. The pieces may come in any order, and from any thread. */
#pragma once

#include <sys/uio.h>

#include "core/store.h"

typedef struct Tally Tally;

/* Borrows `object`. */
Tally *tally_new(Store *store, const Object *object);
void tally_free(Tally *tally);

/* Asks for the checksum ahead, as the object looks like being read to its end. */
void tally_prepare(Tally *tally);
/* `pieces` are of struct iovec, and lie from `offset` on. Once every byte has been seen, this and
 * each later call fail with EIO if they do not add up. */
bool tally_add(Tally *tally, uint64_t offset, const GArray *pieces, GError **error);
