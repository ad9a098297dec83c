#include "fs/copying.h"

/* Small enough that the program can be stopped between calls. The read-ahead goes on meanwhile. */
#define BYTES_PER_CALL (64 * MIB)

typedef struct {
    Handle *to;
    uint64_t offset;
    bool failed;
} Sink;

static bool write_piece(void *data, const void *piece, size_t length, bool lasting,
                        GError **error) {
    Sink *sink = data;
    /* A write must not be given up halfway. */
    GiveUp before = future_swap_give_up((GiveUp){0});
    /* The kernel does not tell whose descriptors these are, so any close stores the file. */
    sink->failed = !handle_write(sink->to, &(Caller){0}, sink->offset, piece, length, error);
    future_swap_give_up(before);
    sink->offset += length;
    return !sink->failed;
}

bool copy_between(Handle *from, uint64_t from_offset, Handle *to, uint64_t to_offset,
                  size_t *length, GError **error) {
    uint64_t size = reader_size(from->reader);
    *length = from_offset < size ? MIN(MIN(*length, size - from_offset), BYTES_PER_CALL) : 0;
    bool ends = *length > 0 && from_offset + *length == size;
    Sink sink = {to, to_offset};
    g_autoptr(GError) failure = NULL;
    if (reader_pour(from->reader, from_offset, *length, write_piece, &sink, &failure) &&
        (!ends || reader_confirm(from->reader, &failure)))
        return true;
    if (!sink.failed) {
        future_swap_give_up((GiveUp){0});
        error_prefix(&failure, "its source could not be read: ");
        handle_fail(to, failure);
    }
    /* cp takes some codes as a reason to go on by other means. */
    return error_set(
        error,
        error_code(failure) == ENOSPC || error_code(failure) == ESTALE ? error_code(failure) : EIO,
        "%s", failure->message);
}
