#include "core/content.h"

#define STEP_BYTES (256 * KIB)

bool content_init(Content *content, const Transfers *transfers, Object *base, Buffer *bytes,
                  GError **error) {
    *content = (Content){.bytes = buffer_ref(bytes), .present = extents_new()};
    if (buffer_length(bytes) > 0)
        extents_add(content->present, (Extent){0, buffer_length(bytes)});
    if (!base)
        return true;
    content->base = object_ref(base);
    content->base_end = base->size;
    content->base_reader = reader_new(transfers, base);
    return buffer_resize(bytes, base->size, error);
}

void content_clear(Content *content) {
    g_clear_pointer(&content->base_reader, reader_free);
    g_clear_pointer(&content->base, object_unref);
    g_clear_pointer(&content->present, g_array_unref);
    g_clear_pointer(&content->bytes, buffer_unref);
}

bool content_write(Content *content, uint64_t offset, const void *data, size_t length,
                   GError **error) {
    if (!buffer_write(content->bytes, offset, data, length, error))
        return false;
    extents_add(content->present, (Extent){offset, offset + length});
    return true;
}

static bool find_base(const Content *content, uint64_t start, uint64_t end, Extent *showing) {
    return extents_find_gap(content->present, (Extent){start, MIN(end, content->base_end)},
                            showing);
}

bool content_read(Content *content, uint64_t offset, void *out, size_t length, GError **error) {
    if (!buffer_read(content->bytes, offset, out, length, error))
        return false;
    for (Extent gap = {0, offset}; find_base(content, gap.end, offset + length, &gap);)
        if (!reader_read(content->base_reader, gap.start, (char *)out + (gap.start - offset),
                         gap.end - gap.start, error))
            return false;
    return true;
}

bool content_resize(Content *content, uint64_t size, GError **error) {
    content->base_end = MIN(content->base_end, size);
    extents_cut(content->present, size);
    return buffer_resize(content->bytes, size, error);
}

bool content_is_all_written(const Content *content, Extent range) {
    Extent gap;
    return !extents_find_gap(content->present, range, &gap);
}

bool content_is_all_base(const Content *content, Extent range) {
    Extent gap;
    return find_base(content, range.start, range.end, &gap) && gap.start == range.start &&
           gap.end == range.end;
}

bool content_fill(Content *content, Extent range, GError **error) {
    g_autofree char *step = NULL;
    /* Whole steps are read, so that a scatter of small gaps still reads the base in sequence. */
    for (Extent gap; find_base(content, range.start, range.end, &gap);) {
        size_t length = MIN(STEP_BYTES, MIN(range.end, content->base_end) - gap.start);
        step = step ? step : g_malloc(STEP_BYTES);
        if (!reader_read(content->base_reader, gap.start, step, length, error))
            return false;
        for (uint64_t first = gap.start; find_base(content, first, first + length, &gap);)
            if (!content_write(content, gap.start, step + (gap.start - first), gap.end - gap.start,
                               error))
                return false;
    }
    return true;
}

bool content_equals(const Content *content, Extent range, Reader *other, bool *equal,
                    GError **error) {
    g_autofree char *ours = g_malloc(STEP_BYTES);
    g_autofree char *theirs = g_malloc(STEP_BYTES);
    *equal = true;
    for (uint64_t at = range.start; *equal && at < range.end; at += STEP_BYTES) {
        size_t length = MIN(STEP_BYTES, range.end - at);
        if (!buffer_read(content->bytes, at, ours, length, error) ||
            !reader_read(other, at, theirs, length, error))
            return false;
        *equal = memcmp(ours, theirs, length) == 0;
    }
    return true;
}
