/* What a crash has left of a file of records. Mending it keeps every whole line, and ends one. */
#include "tools/watch/file_sink.c" // NOLINT(bugprone-suspicious-include)

#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    if (length == 0)
        return 0;
    g_autofree char *path = file_with(bytes, length), *left = NULL;
    FileSink sink = {.path = path};
    g_assert(open_file(&sink, NULL));
    fd_close(&sink.fd);
    gsize size = 0;
    g_assert(g_file_get_contents(path, &left, &size, NULL));
    g_assert(memcmp(left, bytes, MIN(size, length)) == 0 && (size == 0 || left[size - 1] == '\n'));
    g_assert(size >= length || (bytes[size] == '{' && !memchr(bytes + size, '\n', length - size)));
    return 0;
}
