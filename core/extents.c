#include "core/extents.h"

static Extent *at(const Extents *extents, unsigned index) {
    return &g_array_index(extents, Extent, index);
}

/* The first extent that ends at or after `offset`. */
static unsigned first_reaching(const Extents *extents, uint64_t offset) {
    unsigned low = 0, high = extents->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (at(extents, middle)->end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Extents *extents_new(void) {
    return g_array_new(false, false, sizeof(Extent));
}

void extents_add(Extents *extents, Extent added) {
    unsigned first = first_reaching(extents, added.start), past = first;
    for (; past < extents->len && at(extents, past)->start <= added.end; past++) {
        added.start = MIN(added.start, at(extents, past)->start);
        added.end = MAX(added.end, at(extents, past)->end);
    }
    if (past == first) {
        g_array_insert_val(extents, first, added);
        return;
    }
    *at(extents, first) = added;
    if (past > first + 1)
        g_array_remove_range(extents, first + 1, past - first - 1);
}

void extents_cut(Extents *extents, uint64_t end) {
    unsigned kept = first_reaching(extents, end);
    if (kept < extents->len && at(extents, kept)->start < end)
        at(extents, kept++)->end = end;
    g_array_set_size(extents, kept);
}

bool extents_find_gap(const Extents *extents, Extent within, Extent *gap) {
    unsigned next = first_reaching(extents, within.start);
    *gap = within;
    if (next < extents->len && at(extents, next)->start <= within.start)
        gap->start = at(extents, next++)->end;
    if (next < extents->len)
        gap->end = MIN(gap->end, at(extents, next)->start);
    return gap->start < gap->end;
}
