/* A role, options, a schema, a table, a URL and a region. Whatever they hold, they make one
 * statement, from which Redshift would read each name as it was given. */
#include "tests/fuzz/target.h"
#include "tools/sct/statement.h"

static char *take_quoted(const char **at, char quote) {
    GString *text = g_string_new(NULL);
    const char *c = *at;
    g_assert(*c == quote);
    for (c++; *c != quote || c[1] == quote; c++) {
        c += *c == quote || (*c == '\\' && quote == '\'');
        g_assert(*c);
        g_string_append_c(text, *c);
    }
    *at = c + 1;
    return g_string_free(text, false);
}

static void expect(const char **at, const char *before, char quote, const char *wanted) {
    g_assert(g_str_has_prefix(*at, before));
    *at += strlen(before);
    g_autofree char *found = take_quoted(at, quote);
    g_assert_cmpstr(found, ==, wanted);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 6);
    g_auto(CopyStyle) style = {0};
    if (!copy_style_init(&style, texts[0], *texts[1] ? texts[1] : NULL, NULL))
        return 0;
    Copy copy = {texts[2], texts[3], texts[4], texts[5],
                 copy_style_for_chunk(&style, texts[4], NULL)};
    if (!copy.compression)
        return 0;
    g_autoptr(GString) sql = g_string_new(NULL);
    statement_append(sql, &style, &copy);
    const char *at = sql->str;
    expect(&at, "COPY ", '"', copy.schema);
    expect(&at, ".", '"', copy.table);
    expect(&at, " FROM ", '\'', copy.manifest_url);
    if (g_str_has_prefix(texts[0], "arn:"))
        expect(&at, " MANIFEST IAM_ROLE ", '\'', texts[0]);
    if (g_str_has_prefix(texts[0], "arn:") && !style.is_columnar)
        expect(&at, " REGION ", '\'', copy.region);
    while (*at != ';') {
        g_assert(*at && !strchr("\"$-/\\", *at));
        if (*at == '\'')
            g_free(take_quoted(&at, '\''));
        else
            at++;
    }
    g_assert_cmpstr(at, ==, ";\n");
    return 0;
}
