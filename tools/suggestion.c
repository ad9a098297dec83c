#include "tools/suggestion.h"

#include <glib.h>

#define LONGEST_WORD 40
#define SHORTEST_ABBREVIATION 3

/* How many letters must be added, dropped, changed or swapped with the next. */
static size_t edits_between(const char *a, const char *b) {
    size_t rows = strnlen(a, LONGEST_WORD), columns = strnlen(b, LONGEST_WORD);
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            size_t fewest = i + j;
            if (i > 0 && j > 0)
                fewest = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                             edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                fewest = MIN(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = fewest;
        }
    return edits[rows][columns];
}

/* --end for --endpoint, or the AWS CLI's --endpoint-url. */
static gboolean one_starts_the_other(const char *a, const char *b) {
    size_t shorter = MIN(strlen(a), strlen(b));
    return shorter >= SHORTEST_ABBREVIATION && strncmp(a, b, shorter) == 0;
}

char *suggestion_for(const char *typed, const char *const *names, const char *lead) {
    g_autofree char *word = g_ascii_strdown(typed, -1);
    const char *nearest = NULL;
    size_t lowest = G_MAXSIZE;
    for (; *names; names++) {
        size_t edits = edits_between(word, *names);
        /* The first letter is seldom the wrong one: umount is unmount, and not mount. */
        size_t cost = 2 * edits + (*word != **names);
        if (cost < lowest &&
            (edits <= (strlen(*names) + 1) / 3 || one_starts_the_other(word, *names))) {
            nearest = *names;
            lowest = cost;
        }
    }
    return nearest ? g_strdup_printf("; did you mean '%s%s'?", lead, nearest) : g_strdup("");
}
