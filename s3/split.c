#include "s3/split.h"

#define ASCII 128

static size_t common_length(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* The characters at which neighbouring keys part: digits for counters and dates, hex for hashes. */
static void learn_alphabet(const Page *page, bool alphabet[ASCII]) {
    for (unsigned i = 1; i < page->items->len; i++) {
        const char *before = page_key(page, i - 1), *after = page_key(page, i);
        size_t at = common_length(before, after);
        if (g_ascii_isalnum(before[at]))
            alphabet[(int)before[at]] = true;
        if (g_ascii_isalnum(after[at]))
            alphabet[(int)after[at]] = true;
    }
}

/* Treats the last key as an odometer. The page spans about one step of the first position at
 * which its keys differ, so steps of the positions to the left of that are each a few pages or
 * more. The nearest of them is stepped through; each further one gets just its next value, and
 * is split in turn if keys turn up there. */
GPtrArray *split_after_page(const Page *page, size_t fixed, const char *end, unsigned most) {
    GPtrArray *splits = g_ptr_array_new_with_free_func(g_free);
    if (page->items->len < 2)
        return splits;
    bool alphabet[ASCII] = {0};
    learn_alphabet(page, alphabet);
    const char *last = page_key(page, page->items->len - 1);
    size_t varying = common_length(page_key(page, 0), last);
    size_t leftmost = end ? MAX(fixed, common_length(last, end)) : fixed;
    /* Where even the first position varies within a page, every other step of it has to do. */
    bool crowded = varying <= leftmost;
    for (size_t at = crowded ? leftmost + 1 : varying; at-- > leftmost;) {
        if (!g_ascii_isalnum(last[at]) || !alphabet[(int)last[at]])
            continue;
        bool nearest = splits->len == 0;
        unsigned steps = 0;
        for (int c = last[at] + 1; c < ASCII && splits->len < most; c++) {
            if (!alphabet[c] || (crowded && steps++ % 2 == 0))
                continue;
            g_autofree char *split = g_strdup_printf("%.*s%c", (int)at, last, c);
            if (end && strcmp(split, end) >= 0)
                return splits;
            g_ptr_array_add(splits, g_steal_pointer(&split));
            if (!nearest)
                break;
        }
    }
    return splits;
}
