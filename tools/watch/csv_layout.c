#include "tools/watch/csv_layout.h"

#include <inttypes.h>

#define DELIMITERS ",;\t|"
#define SAMPLED_ROWS 200
#define MOST_TITLE_ROWS 10

typedef struct {
    uint64_t line;
    unsigned width, filled, used; /* fields; those that are not blank; up to the last of those */
    bool has_number, starts_filled, follows_blank;
} Shape;

typedef enum {
    FIT_NONE,     /* it does not part the first row, nor the others evenly */
    FIT_RAGGED,   /* it parts the first row, but others differently */
    FIT_DOUBTFUL, /* it parts the rows evenly after some that may be a title */
    FIT_TITLED,   /* the same, and they plainly are one */
    FIT_EVEN,
} Fit;

/* The first rows as one delimiter parts them. */
typedef struct {
    char delimiter;
    Shape rows[SAMPLED_ROWS];
    unsigned count;
    bool is_faulty;
    unsigned header;
    Fit fit;
} Trial;

static bool looks_like_number(const Value *field) {
    bool has_digit = false;
    for (size_t i = 0; i < field->length; i++) {
        has_digit |= g_ascii_isdigit(field->bytes[i]);
        if (!g_ascii_isdigit(field->bytes[i]) && !strchr("+-.,:/ ", field->bytes[i]))
            return false;
    }
    return has_digit;
}

static void sample(Trial *trial, const Scanner *start) {
    g_auto(Scanner) scanner = {start->at, start->end, start->is_last, trial->delimiter,
                               start->line};
    Scanned scanned = SCAN_RECORD;
    bool follows_blank = false;
    for (uint64_t line = scanner.line;
         trial->count < SAMPLED_ROWS && (scanned = scanner_next(&scanner, NULL)) == SCAN_RECORD;
         line = scanner.line) {
        if (scanner_is_blank(&scanner)) {
            follows_blank = true;
            continue;
        }
        Shape *row = &trial->rows[trial->count++];
        *row = (Shape){line, scanner.count, .starts_filled = !field_is_blank(scanner.fields),
                       .follows_blank = follows_blank};
        follows_blank = false;
        for (unsigned i = 0; i < scanner.count; i++) {
            row->filled += !field_is_blank(&scanner.fields[i]);
            row->used = field_is_blank(&scanner.fields[i]) ? row->used : i + 1;
            row->has_number |= looks_like_number(&scanner.fields[i]);
        }
    }
    trial->is_faulty = scanned == SCAN_FAULT;
}

static bool is_even_from(const Trial *trial, unsigned first) {
    unsigned width = trial->rows[first].width, used = trial->rows[first].used;
    for (const Shape *row = trial->rows + first; row < trial->rows + trial->count; row++)
        if (row->width < used || row->used > width)
            return false;
    return width > 1 && !trial->is_faulty;
}

/* A spreadsheet pads a title to the table's width, so the width alone does not tell. */
static Fit fit_with_title(Trial *trial) {
    unsigned widest_title = 0;
    for (unsigned i = 1;
         i < MIN(trial->count, MOST_TITLE_ROWS + 1) && trial->rows[i - 1].starts_filled; i++) {
        const Shape *row = &trial->rows[i];
        widest_title = MAX(widest_title, trial->rows[i - 1].used);
        bool names = row->filled == row->used && !row->has_number;
        if (row->used <= widest_title || !is_even_from(trial, i) ||
            !(names || (widest_title == 1 && trial->rows[0].width != 2 && i + 1 < trial->count)))
            continue;
        bool heads_numbers = i + 1 < trial->count && row[1].has_number;
        trial->header = i;
        unsigned signs = row->follows_blank + heads_numbers + (widest_title == 1);
        /* Several rows of several fields may be a table of their own. */
        return names && signs >= 2 && (widest_title == 1 || i == 1) ? FIT_TITLED : FIT_DOUBTFUL;
    }
    return FIT_NONE;
}

static void try_out(Trial *trial, const Scanner *start, const CsvOptions *options) {
    sample(trial, start);
    if (trial->count == 0)
        return;
    if (options->has_header && !options->knows_start)
        trial->fit = fit_with_title(trial);
    if (trial->fit == FIT_NONE && trial->rows[0].width > 1)
        trial->fit = is_even_from(trial, 0) ? FIT_EVEN : FIT_RAGGED;
}

/* One that parts the header comes before one that takes it for a title. */
static int rank_of(const Trial *trial) {
    if (trial->fit == FIT_DOUBTFUL && trial->rows[0].width == 1)
        return 1;
    return trial->fit == FIT_TITLED && trial->rows[0].width > 1 ? FIT_EVEN * 2
                                                                : (int)trial->fit * 2;
}

static const char *name_of(char delimiter) {
    return delimiter == ','   ? "commas"
           : delimiter == ';' ? "semicolons"
           : delimiter == '|' ? "bars"
                              : "tabs";
}

static bool parts_most_rows(const Trial *trial) {
    unsigned parted = 0;
    for (unsigned i = 0; i < trial->count; i++)
        parted += trial->rows[i].width > 1;
    return !trial->is_faulty && parted > 1 && parted * 2 > trial->count;
}

/* One that would have been the best but for a title, a footer or a short row. */
static const Trial *find_spoiled(const Trial *trials, unsigned count, const Trial *best) {
    for (const Trial *trial = trials; trial < trials + count; trial++)
        if (trial != best && parts_most_rows(trial) &&
            (best->fit == FIT_NONE ||
             (trial->fit == FIT_RAGGED && trial->rows[0].width > best->rows[best->header].width)))
            return trial;
    return NULL;
}

static bool choose(Trial *trials, unsigned count, char likely, const Trial **chosen,
                   GError **error) {
    const Trial *best = trials, *rival = NULL;
    for (const Trial *trial = trials + 1; trial < trials + count; trial++) {
        int order = rank_of(trial) - rank_of(best);
        if (order == 0 && trial->fit == FIT_RAGGED)
            order = (int)trial->rows[0].width - (int)best->rows[0].width;
        if (order == 0)
            order = (trial->delimiter == likely) - (best->delimiter == likely);
        rival = order > 0 ? NULL : order == 0 && trial->fit != FIT_NONE ? trial : rival;
        best = order > 0 ? trial : best;
    }
    *chosen = best;
    rival = rival || best->delimiter == likely ? rival : find_spoiled(trials, count, best);
    if (rival && best->fit == FIT_NONE)
        return error_set(error, EBADMSG,
                         "line %" PRIu64 " has no %s, though most lines do; give --skip-lines for "
                         "a title, or --delimiter , for one column",
                         rival->rows[0].line, name_of(rival->delimiter));
    return !rival ||
           error_set(error, EBADMSG,
                     "line %" PRIu64 " can be parted at %s or at %s; say which with --delimiter",
                     best->rows[best->header].line, name_of(best->delimiter),
                     name_of(rival->delimiter));
}

bool csv_layout_find(const Scanner *start, const CsvOptions *options, CsvLayout *layout,
                     GError **error) {
    unsigned count = options->delimiter ? 1 : strlen(DELIMITERS);
    g_autofree Trial *trials = g_new0(Trial, count);
    for (unsigned i = 0; i < count; i++) {
        trials[i].delimiter = (char)(options->delimiter ? options->delimiter : DELIMITERS[i]);
        try_out(&trials[i], start, options);
    }
    const Trial *best;
    if (!choose(trials, count, options->likely, &best, error))
        return false;
    const Shape *header = &best->rows[best->header];
    if (best->fit == FIT_DOUBTFUL)
        return error_set(error, EBADMSG,
                         "line %" PRIu64 " may be the header, or a title above one on line %" PRIu64
                         "; give --skip-lines %" PRIu64 " for the second, or --skip-lines 0",
                         best->rows[0].line, header->line, header->line - 1);
    *layout = (CsvLayout){best->delimiter, best->header > 0 ? header->line : start->line};
    for (const Shape *row = header; row < best->rows + best->count; row++)
        layout->used_width = MAX(layout->used_width, row->used);
    return true;
}
