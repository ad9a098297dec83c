/* What the fuzz targets share. One that includes a .c file does so for its private functions. */
#pragma once

#include <sys/mman.h>

#include "core/io.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* The input as `count` strings, parted at zero bytes. Those that it lacks are empty. */
static inline GStrv texts_of(const uint8_t *bytes, size_t length, unsigned count) {
    GStrv texts = g_new0(char *, count + 1);
    for (size_t i = 0, at = 0; i < count; i++) {
        size_t size = strnlen((const char *)bytes + at, length - at);
        texts[i] = g_strndup((const char *)bytes + at, size);
        at = MIN(at + size + 1, length);
    }
    return texts;
}

/* The path of a file that has these bytes until the next call. */
static inline char *file_with(const void *bytes, size_t length) {
    static int fd = -1;
    fd_close(&fd);
    fd = memfd_create("input", 0);
    g_assert(io_write(fd, bytes, length));
    return g_strdup_printf("/proc/self/fd/%d", fd);
}
