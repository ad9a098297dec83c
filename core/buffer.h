/* A sparse run of bytes, held in a budget's blocks or in a file. Bytes never written read as
 * zeros. Reference counted; it may be read by many threads or changed by one. */
#pragma once

#include "core/budget.h"
#include "core/crc.h"

typedef struct Buffer Buffer;

Buffer *buffer_new(Budget *budget);
/* The bytes of `fd` from `origin` on. The descriptor must stay open while the buffer lives. */
Buffer *buffer_new_in_file(int fd, uint64_t origin, uint64_t length);
/* Shares its bytes with `buffer`. `offset` is a multiple of BLOCK_BYTES. */
Buffer *buffer_slice(const Buffer *buffer, uint64_t offset, uint64_t length);
Buffer *buffer_ref(Buffer *buffer);
void buffer_unref(Buffer *buffer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Buffer, buffer_unref)

uint64_t buffer_length(const Buffer *buffer);
/* What its blocks take up, in memory or in the temporary file. */
uint64_t buffer_footprint(const Buffer *buffer);

bool buffer_resize(Buffer *buffer, uint64_t length, GError **error);
/* Takes the blocks for a range now, and extends the buffer over it. */
bool buffer_reserve(Buffer *buffer, uint64_t offset, uint64_t length, bool in_memory,
                    GError **error);
/* Lets go of the blocks of a range that starts and ends on multiples of BLOCK_BYTES. */
void buffer_drop(Buffer *buffer, uint64_t offset, uint64_t length);

bool buffer_write(Buffer *buffer, uint64_t offset, const void *data, size_t length, GError **error);
bool buffer_read(const Buffer *buffer, uint64_t offset, void *out, size_t length, GError **error);

/* Shows a range piece by piece, without copying what is in memory. A piece is valid only during
 * the call, unless `lasting`: then it is for as long as the buffer is. */
typedef bool (*PieceVisitor)(void *data, const void *piece, size_t length, bool lasting,
                             GError **error);
bool buffer_visit(const Buffer *buffer, uint64_t offset, uint64_t length, PieceVisitor visit,
                  void *data, GError **error);

/* Fills all of `into` with the bytes from `offset` on. */
bool buffer_copy(const Buffer *buffer, uint64_t offset, Buffer *into, GError **error);

/* crc32c_extend as a PieceVisitor. */
bool crc32c_take_piece(void *crc, const void *piece, size_t length, bool lasting, GError **error);
bool buffer_crc32c(const Buffer *buffer, uint32_t *crc, GError **error);
