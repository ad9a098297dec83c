/* A template, and after a zero byte a path. A template that is accepted matches what it makes. */
#include "core/partition.h"

#include "tests/fuzz/target.h"

#define SOME_TIME INT64_C(1798871400000000000)

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 2);
    g_autoptr(Partitioning) partitioning = partitioning_new(texts[0], "UTC", NULL);
    if (!partitioning)
        return 0;
    g_autofree char *made = partitioning_format(partitioning, SOME_TIME);
    g_assert(partitioning_match(partitioning, made).length == strlen(made));
    PartitionMatch match;
    const char *start = partitioning_find(partitioning, texts[1], &match);
    g_assert(!start || match.length <= strlen(start));
    return 0;
}
