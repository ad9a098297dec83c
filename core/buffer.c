#include "core/buffer.h"

#include "core/io.h"

struct Buffer {
    uint64_t length;
    Budget *budget;
    GHashTable *blocks; /* block number -> Block; NULL for a buffer in a file */
    int fd;
    uint64_t origin;
};

static Block *block_at(const Buffer *buffer, uint64_t offset) {
    return g_hash_table_lookup(buffer->blocks, GSIZE_TO_POINTER(offset / BLOCK_BYTES));
}

static void set_block_at(Buffer *buffer, uint64_t offset, Block *block) {
    g_hash_table_insert(buffer->blocks, GSIZE_TO_POINTER(offset / BLOCK_BYTES), block);
}

/* How much of [at, end) lies in the block that holds `at`. */
static size_t piece_length(uint64_t at, uint64_t end) {
    return MIN(end - at, BLOCK_BYTES - at % BLOCK_BYTES);
}

static bool file_failed(GError **error) {
    return error_from_errno(error, "cannot use the file's local copy");
}

Buffer *buffer_new(Budget *budget) {
    Buffer *buffer = g_atomic_rc_box_new0(Buffer);
    buffer->budget = budget;
    buffer->blocks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)block_unref);
    return buffer;
}

Buffer *buffer_new_in_file(int fd, uint64_t origin, uint64_t length) {
    Buffer *buffer = g_atomic_rc_box_new0(Buffer);
    *buffer = (Buffer){.length = length, .fd = fd, .origin = origin};
    return buffer;
}

Buffer *buffer_slice(const Buffer *buffer, uint64_t offset, uint64_t length) {
    if (!buffer->blocks)
        return buffer_new_in_file(buffer->fd, buffer->origin + offset, length);
    Buffer *slice = buffer_new(buffer->budget);
    slice->length = length;
    for (uint64_t at = 0; at < length; at += BLOCK_BYTES) {
        Block *block = block_at(buffer, offset + at);
        if (block)
            set_block_at(slice, at, block_ref(block));
    }
    return slice;
}

Buffer *buffer_ref(Buffer *buffer) {
    return g_atomic_rc_box_acquire(buffer);
}

static void buffer_clear(void *data) {
    g_clear_pointer(&((Buffer *)data)->blocks, g_hash_table_unref);
}

void buffer_unref(Buffer *buffer) {
    g_atomic_rc_box_release_full(buffer, buffer_clear);
}

uint64_t buffer_length(const Buffer *buffer) {
    return buffer->length;
}

uint64_t buffer_footprint(const Buffer *buffer) {
    return buffer->blocks ? g_hash_table_size(buffer->blocks) * BLOCK_BYTES : 0;
}

static gboolean cut_block(void *number, void *block, void *length) {
    uint64_t start = GPOINTER_TO_SIZE(number) * BLOCK_BYTES, end = *(uint64_t *)length;
    if (start < end)
        block_cut(block, end - start);
    return start >= end;
}

bool buffer_resize(Buffer *buffer, uint64_t length, GError **error) {
    if (!buffer->blocks && ftruncate(buffer->fd, (off_t)(buffer->origin + length)) != 0)
        return file_failed(error);
    if (buffer->blocks && length < buffer->length)
        g_hash_table_foreach_remove(buffer->blocks, cut_block, &length);
    buffer->length = length;
    return true;
}

bool buffer_reserve(Buffer *buffer, uint64_t offset, uint64_t length, bool in_memory,
                    GError **error) {
    uint64_t end = offset + length;
    for (uint64_t at = offset; buffer->blocks && at < end; at += piece_length(at, end)) {
        if (block_at(buffer, at))
            continue;
        Block *block = block_new(buffer->budget, in_memory, error);
        if (!block)
            return false;
        set_block_at(buffer, at, block);
    }
    buffer->length = MAX(buffer->length, end);
    return true;
}

void buffer_drop(Buffer *buffer, uint64_t offset, uint64_t length) {
    for (uint64_t at = offset; buffer->blocks && at < offset + length; at += BLOCK_BYTES)
        g_hash_table_remove(buffer->blocks, GSIZE_TO_POINTER(at / BLOCK_BYTES));
}

bool buffer_write(Buffer *buffer, uint64_t offset, const void *data, size_t length,
                  GError **error) {
    if (!buffer_reserve(buffer, offset, length, true, error))
        return false;
    if (!buffer->blocks)
        return io_write_at(buffer->fd, data, length, buffer->origin + offset) || file_failed(error);
    for (uint64_t at = offset, end = offset + length; at < end; at += piece_length(at, end))
        if (!block_write(block_at(buffer, at), at % BLOCK_BYTES, (const char *)data + (at - offset),
                         piece_length(at, end), error))
            return false;
    return true;
}

bool buffer_read(const Buffer *buffer, uint64_t offset, void *out, size_t length, GError **error) {
    if (!buffer->blocks)
        return io_read_at(buffer->fd, out, length, buffer->origin + offset) || file_failed(error);
    for (uint64_t at = offset, end = offset + length; at < end; at += piece_length(at, end)) {
        const Block *block = block_at(buffer, at);
        char *piece = (char *)out + (at - offset);
        if (!block)
            memset(piece, 0, piece_length(at, end));
        else if (!block_read(block, at % BLOCK_BYTES, piece, piece_length(at, end), error))
            return false;
    }
    return true;
}

bool buffer_visit(const Buffer *buffer, uint64_t offset, uint64_t length, PieceVisitor visit,
                  void *data, GError **error) {
    g_autofree char *scratch = NULL;
    for (uint64_t at = offset, end = offset + length; at < end; at += piece_length(at, end)) {
        size_t count = piece_length(at, end);
        const Block *block = buffer->blocks ? block_at(buffer, at) : NULL;
        const void *piece = block ? block_peek(block, at % BLOCK_BYTES, count) : NULL;
        if (!piece) {
            scratch = scratch ? scratch : g_malloc(MIN(length, BLOCK_BYTES));
            if (!buffer_read(buffer, at, scratch, count, error))
                return false;
        }
        if (!visit(data, piece ? piece : scratch, count, piece != NULL, error))
            return false;
    }
    return true;
}

typedef struct {
    Buffer *into;
    uint64_t offset;
} Copy;

static bool copy_piece(void *data, const void *piece, size_t length, bool lasting, GError **error) {
    Copy *copy = data;
    copy->offset += length;
    return buffer_write(copy->into, copy->offset - length, piece, length, error);
}

bool buffer_copy(const Buffer *buffer, uint64_t offset, Buffer *into, GError **error) {
    return buffer_visit(buffer, offset, into->length, copy_piece, &(Copy){into, 0}, error);
}

bool crc32c_take_piece(void *crc, const void *piece, size_t length, bool lasting, GError **error) {
    *(uint32_t *)crc = crc32c_extend(*(uint32_t *)crc, piece, length);
    return true;
}

bool buffer_crc32c(const Buffer *buffer, uint32_t *crc, GError **error) {
    *crc = 0;
    return buffer_visit(buffer, 0, buffer->length, crc32c_take_piece, crc, error);
}
