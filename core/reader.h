/* Reads one version of an object. Sequential reads fetch parallel ranges ahead, as far as the
 * budget has room; other reads fetch what they ask for. Safe from any thread. */
#pragma once

#include <sys/uio.h>

#include "core/transfer.h"

typedef struct Reader Reader;

Reader *reader_new(const Transfers *transfers, Object *object);
void reader_free(Reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

/* Fails with ESTALE unless the version is still there. It does so by fetching the first bytes, so
 * that reading a small file takes one request in all. With `reads_all` it fetches ahead from the
 * start. To be called before the reader is shared. */
bool reader_verify(Reader *reader, bool reads_all, GError **error);

uint64_t reader_size(const Reader *reader);
/* Takes in what was appended to an opened file since. */
bool reader_follow(Reader *reader, GError **error);
/* For a copy that has read it all: ESTALE if the file has meanwhile grown, which reads let pass. */
bool reader_confirm(Reader *reader, GError **error);

/* Bytes that were read, where they lie. */
typedef struct {
    GArray *pieces;     /* of struct iovec */
    GPtrArray *buffers; /* these two keep the pieces alive */
    GPtrArray *copies;
} View;

void view_clear(View *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(View, view_clear)

/* These stop at the end of the object. The read that makes it complete is EIO if the bytes,
 * with those given before, do not fit its checksum. */
bool reader_view(Reader *reader, uint64_t offset, size_t length, View *view, GError **error);
bool reader_read(Reader *reader, uint64_t offset, void *out, size_t length, GError **error);
bool reader_pour(Reader *reader, uint64_t offset, uint64_t length, PieceVisitor take, void *data,
                 GError **error);

/* False while what was read has only the checksum of the whole object to show it undamaged. */
bool reader_is_vouched_for(const Reader *reader);
/* Reads on from `seen` if that is what it takes to check the bytes before it. */
bool reader_check_rest(Reader *reader, uint64_t seen, GError **error);

/* Gives a copy of an object in a store of objects that has its bytes with it, for a later reader.
 */
Object *fetch_whole(const Transfers *transfers, const Object *listed, GError **error);
/* A whole object, with a zero byte after it. One of more than `most` bytes is EFBIG. */
char *read_whole(const Transfers *transfers, Object *object, uint64_t most, GError **error);
