#include "tools/manual/roff.h"

#include <stdbool.h>

/* What is typed must come out as ASCII, and a line must not pass for a request. */
static void append(GString *page, const char *lead, const char *text, const char *end) {
    static const char *const escapes[128] = {['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
                                             ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    g_string_append_printf(page, "%s%s", lead, *text == '.' ? "\\&" : "");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < G_N_ELEMENTS(escapes) && escapes[*c])
            g_string_append(page, escapes[*c]);
        else
            g_string_append_c(page, (char)*c);
    g_string_append(page, end);
}

GString *roff_begin(const char *name, int section, const char *summary) {
    g_autofree char *title = g_ascii_strup(name, -1);
    GString *page = g_string_new(NULL);
    /* No hyphenation, which would break options and URLs. */
    g_string_printf(page, ".TH %s %d \"\" \"hourfs " HOURFS_VERSION "\"\n.nh\n.ad l\n", title,
                    section);
    append(page, ".SH NAME\n", name, " \\- ");
    append(page, "", summary, "\n");
    return page;
}

void roff_text(GString *page, const char *text) {
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        bool literal = **line == ' ';
        bool first = line == lines || *line[-1] != ' ', last = !line[1] || *line[1] != ' ';
        if (literal)
            append(page, first ? ".PP\n.RS 4\n.EX\n" : "", *line + 1, last ? "\n.EE\n.RE\n" : "\n");
        else
            append(page, ".PP\n", *line, "\n");
    }
}

void roff_section(GString *page, const char *title, const char *text) {
    append(page, ".SH ", title, "\n");
    roff_text(page, text);
}

void roff_item(GString *page, const char *term, const char *argument, const char *text) {
    append(page, ".TP\n\\fB", term, "\\fI");
    append(page, "", argument ? argument : "", "\\fR\n");
    append(page, "", text, "\n");
}
