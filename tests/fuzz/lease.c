/* Any lease is refused, or names one process: to kill(2), 0 and below mean groups of them. */
#include "core/lease.c" // NOLINT(bugprone-suspicious-include)

#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 1);
    pid_t pid = 0;
    g_auto(GStrv) lines = split_lease(texts[0], &pid);
    g_assert(!lines || (g_strv_length(lines) >= LINES && pid > 0 &&
                        pid == g_ascii_strtod(lines[LINE_PID], NULL)));
    return 0;
}
