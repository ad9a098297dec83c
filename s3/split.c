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

typedef struct {
    const char *last, *end;
    bool alphabet[ASCII];
    GPtrArray *splits;
} Guess;

/* Adds keys that are the last one up to `at`, and then have every `stride`th later character. */
static void step_position(Guess *guess, size_t at, unsigned stride, unsigned most) {
    char digit = guess->last[at];
    if (!g_ascii_isalnum(digit) || !guess->alphabet[(int)digit])
        return;
    unsigned steps = 0;
    for (int c = digit + 1; c < ASCII && guess->splits->len < most; c++) {
        if (!guess->alphabet[c] || ++steps % stride != 0)
            continue;
        g_autofree char *split = g_strdup_printf("%.*s%c", (int)at, guess->last, c);
        if (!guess->end || strcmp(split, guess->end) < 0)
            g_ptr_array_add(guess->splits, g_steal_pointer(&split));
    }
}

/* Treats the last key as an odometer. The page spans a few steps of the first position at which
 * its keys differ, so a step of any position to the left of that is a page or more. Each range
 * wastes part of its last page, so coarse steps are preferred. */
GPtrArray *split_after_page(const Page *page, size_t fixed, const char *end, unsigned most) {
    GPtrArray *splits = g_ptr_array_new_with_free_func(g_free);
    if (page->items->len < 2)
        return splits;
    Guess guess = {page_key(page, page->items->len - 1), end, {0}, splits};
    learn_alphabet(page, guess.alphabet);
    size_t varying = common_length(page_key(page, 0), guess.last);
    size_t leftmost = end ? MAX(fixed, common_length(guess.last, end)) : fixed;
    if (varying <= leftmost && !end)
        step_position(&guess, leftmost, 2, most);
    /* With no end in sight, most positions may be constant: one step of each finds out. */
    for (size_t at = varying; !end && at-- > leftmost;)
        step_position(&guess, at, 1, MIN(most, splits->len + 1));
    for (size_t at = leftmost; end && at < varying && splits->len == 0; at++)
        step_position(&guess, at, 1, most);
    return splits;
}
