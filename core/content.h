/* The bytes of a file being written: what the writer gave, laid over the version that it started
 * from. Bytes that neither has are zeros. Used by one thread at a time. */
#pragma once

#include "core/extents.h"
#include "core/reader.h"

typedef struct {
    Buffer *bytes; /* as long as the file; right wherever it is `present` or past `base_end` */
    Extents *present;
    Object *base;
    uint64_t base_end; /* the base shows through only below this */
    Reader *base_reader;
} Content;

/* `base` may be NULL. Whatever `bytes` already holds counts as written. */
bool content_init(Content *content, const Transfers *transfers, Object *base, Buffer *bytes,
                  GError **error);
void content_clear(Content *content);

static inline uint64_t content_size(const Content *content) {
    return buffer_length(content->bytes);
}

bool content_write(Content *content, uint64_t offset, const void *data, size_t length,
                   GError **error);
bool content_read(Content *content, uint64_t offset, void *out, size_t length, GError **error);
bool content_resize(Content *content, uint64_t size, GError **error);

bool content_is_all_written(const Content *content, Extent range);
bool content_is_all_base(const Content *content, Extent range);
/* Copies in what shows of the base, so that `bytes` alone is right over the range. */
bool content_fill(Content *content, Extent range, GError **error);
/* Whether a filled range has the same bytes as that range of `other`. */
bool content_equals(const Content *content, Extent range, Reader *other, bool *equal,
                    GError **error);
