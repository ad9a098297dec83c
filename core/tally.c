#include "core/tally.h"

#include "core/crc.h"
#include "core/extents.h"
#include "core/sync.h"

/* Whoever leaves more gaps than this reads at random, and will not get to every byte. */
#define MOST_EXTENTS 256

struct Tally {
    Store *store;
    const Object *object;

    pthread_mutex_t lock;
    Extents *claimed; /* added up, or about to be */
    uint64_t added;
    uint32_t crc;
    Future *stored;
};

Tally *tally_new(Store *store, const Object *object) {
    Tally *tally = g_new(Tally, 1);
    *tally = (Tally){store, object, PTHREAD_MUTEX_INITIALIZER, extents_new()};
    return tally;
}

void tally_free(Tally *tally) {
    if (tally->stored)
        future_cancel(tally->stored);
    g_clear_pointer(&tally->stored, future_unref);
    g_array_unref(tally->claimed);
    g_free(tally);
}

void tally_prepare(Tally *tally) {
    LOCKED(&tally->lock);
    if (!tally->stored)
        tally->stored = tally->store->ops->checksum(tally->store, tally->object);
}

static bool claim_gap(Tally *tally, Extent within, Extent *gap) {
    LOCKED(&tally->lock);
    if (tally->claimed->len > MOST_EXTENTS || !extents_find_gap(tally->claimed, within, gap))
        return false;
    extents_add(tally->claimed, *gap);
    return true;
}

static uint32_t crc_of(Extent gap, uint64_t offset, const GArray *pieces) {
    uint32_t crc = 0;
    for (unsigned i = 0; i < pieces->len; i++) {
        struct iovec piece = g_array_index(pieces, struct iovec, i);
        uint64_t from = MAX(offset, gap.start), to = MIN(offset + piece.iov_len, gap.end);
        if (from < to)
            crc = crc32c_extend(crc, (char *)piece.iov_base + (from - offset), to - from);
        offset += piece.iov_len;
    }
    return crc;
}

/* True if that was all. */
static bool add_share(Tally *tally, uint32_t share, uint64_t length) {
    LOCKED(&tally->lock);
    tally->crc ^= share;
    tally->added += length;
    return tally->added == tally->object->size;
}

bool tally_add(Tally *tally, uint64_t offset, const GArray *pieces, GError **error) {
    Extent range = {offset, offset};
    for (unsigned i = 0; i < pieces->len; i++)
        range.end += g_array_index(pieces, struct iovec, i).iov_len;
    uint32_t share = 0;
    uint64_t length = 0;
    for (Extent gap; claim_gap(tally, range, &gap); length += gap.end - gap.start)
        share ^= crc32c_share(crc_of(gap, offset, pieces), tally->object->size - gap.end);
    if (!add_share(tally, share, length))
        return true;
    tally_prepare(tally);
    if (!future_wait(tally->stored, error))
        return false;
    const uint32_t *stored = future_get(tally->stored, NULL);
    return !stored || *stored == tally->crc ||
           error_set(error, EIO,
                     "the bytes that came for '%s' do not fit its checksum; read it again",
                     tally->object->key);
}
