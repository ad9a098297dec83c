#include "tools/sct/statement.h"

#include "core/log.h"

#define DEFAULT_BEFORE "REMOVEQUOTES IGNOREHEADER 1 ESCAPE DATEFORMAT 'auto' TIMEFORMAT 'auto'"
#define DEFAULT_AFTER                                                                              \
    "DELIMITER '|' ACCEPTINVCHARS '?' COMPUPDATE FALSE STATUPDATE FALSE MAXERROR 0 BLANKSASNULL "  \
    "EMPTYASNULL EXPLICIT_IDS"
#define ARN "arn:[a-z0-9-]+:iam::[^:,\\s]*:role/[!-~]+"

const Compression compressions[COMPRESSIONS] = {{"", "plain", ""},
                                                {"GZIP", "gzip", "gz gzip"},
                                                {"BZIP2", "bzip2", "bz2 bzip2"},
                                                {"ZSTD", "zstd", "zst zstd"},
                                                {"LZOP", "lzop", "lzo lzop"}};

/* Each list is of words with spaces between them. */
static const char ours[] = "COPY FROM MANIFEST IAM_ROLE REGION CREDENTIALS ACCESS_KEY_ID "
                           "SECRET_ACCESS_KEY SESSION_TOKEN MASTER_SYMMETRIC_KEY";
static const char fillers[] = "FORMAT AS ON OFF TRUE FALSE PRESET AUTO";
static const char for_columnar[] =
    "PARQUET ORC ACCEPTINVCHARS FILLRECORD STATUPDATE EXPLICIT_IDS SERIALIZETOJSON";
static const char others[] =
    "CSV QUOTE DELIMITER FIXEDWIDTH SHAPEFILE SIMPLIFY AVRO JSON GZIP BZIP2 ZSTD LZOP "
    "ACCEPTANYDATE "
    "BLANKSASNULL DATEFORMAT EMPTYASNULL ENCODING UTF8 UTF16 UTF16LE UTF16BE ISO88591 ESCAPE "
    "IGNOREBLANKLINES IGNOREHEADER NULL REMOVEQUOTES ROUNDEC TIMEFORMAT TRIMBLANKS TRUNCATECOLUMNS "
    "COMPROWS COMPUPDATE IGNOREALLERRORS MAXERROR NOLOAD ENCRYPTED";
/* No word of the first list goes with another one of the second. */
static const char *const exclusions[][2] = {
    {"CSV SHAPEFILE", "FIXEDWIDTH REMOVEQUOTES ESCAPE"},
    {"FIXEDWIDTH", "DELIMITER"},
    {"CSV FIXEDWIDTH SHAPEFILE AVRO JSON PARQUET ORC",
     "CSV FIXEDWIDTH SHAPEFILE AVRO JSON PARQUET ORC"},
    {"GZIP BZIP2 ZSTD LZOP", "GZIP BZIP2 ZSTD LZOP"},
    {"JSON", "DELIMITER ESCAPE FILLRECORD IGNOREBLANKLINES NULL REMOVEQUOTES"},
    {"PARQUET ORC", others},
};

static bool is_among(const char *word, const char *list) {
    size_t length = strlen(word);
    for (const char *at = list; *word && (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static void append_quoted(GString *sql, const char *text, char quote, const char *doubled) {
    g_string_append_c(sql, quote);
    for (const char *c = text; *c; c++)
        g_string_append_len(g_string_append_c(sql, *c), c, strchr(doubled, *c) != NULL);
    g_string_append_c(sql, quote);
}

/* Redshift takes a backslash in a literal as an escape. */
static void append_literal(GString *sql, const char *text) {
    append_quoted(sql, text, '\'', "'\\");
}

static bool read_role(CopyStyle *style, const char *role, GError **error) {
    g_autoptr(GString) sql = g_string_new(NULL);
    if (g_ascii_strcasecmp(role, "default") == 0)
        g_string_append(sql, "default");
    else if (g_ascii_strcasecmp(role, "session") == 0)
        append_literal(sql, "SESSION");
    else if (g_regex_match_simple("^" ARN "\\z", role, G_REGEX_RAW, 0))
        append_literal(sql, role);
    else
        return error_set(error, EINVAL,
                         "--iam-role takes default, SESSION, or ARNs such as "
                         "arn:aws:iam::123456789012:role/Name joined by commas");
    style->role = g_strdup(sql->str);
    return true;
}

static bool take_word(GPtrArray *words, const char *text, size_t length, GError **error) {
    g_autofree char *word = g_ascii_strup(text, (gssize)length);
    if (is_among(word, fillers) || g_ascii_isdigit(*word))
        return true;
    if (is_among(word, ours))
        return error_set(error, EINVAL,
                         "--copy-options must not have %s: it takes only format and load options",
                         word);
    if (g_ptr_array_find_with_equal_func(words, word, g_str_equal, NULL))
        return error_set(error, EINVAL, "--copy-options has %s twice", word);
    if (!is_among(word, others) && !is_among(word, for_columnar))
        log_warning("--copy-options has %s, which is no option of COPY that hourfs knows", word);
    g_ptr_array_add(words, g_steal_pointer(&word));
    return true;
}

static bool split_options(const char *text, GPtrArray *words, GError **error) {
    for (const char *at = text; *at;) {
        size_t length = strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.");
        if (length > 0 && !take_word(words, at, length, error))
            return false;
        if (length == 0 && *at == '\'') {
            for (length = 1; at[length] && at[length] != '\'';)
                length += at[length] == '\\' && at[length + 1] ? 2 : 1;
            if (!at[length++])
                return error_set(error, EINVAL,
                                 "--copy-options has a quote that is not closed; inside quotes, a "
                                 "backslash escapes what follows");
        }
        if (length == 0 && !g_ascii_isspace(*at))
            return error_set(error, EINVAL,
                             "--copy-options must not have '%c' outside single quotes", *at);
        at += MAX(length, 1);
    }
    return true;
}

static bool check_exclusions(const GPtrArray *words, GError **error) {
    for (unsigned pair = 0; pair < words->len * words->len; pair++) {
        const char *one = words->pdata[pair / words->len], *other = words->pdata[pair % words->len];
        for (size_t i = 0; one != other && i < G_N_ELEMENTS(exclusions); i++)
            if (is_among(one, exclusions[i][0]) && is_among(other, exclusions[i][1]))
                return error_set(error, EINVAL, "--copy-options: Redshift refuses %s with %s", one,
                                 other);
    }
    return true;
}

static bool has(GPtrArray *words, const char *word) {
    return g_ptr_array_find_with_equal_func(words, word, g_str_equal, NULL);
}

bool copy_style_init(CopyStyle *style, const char *role, const char *options, GError **error) {
    *style = (CopyStyle){.options = options ? g_strstrip(g_strdup(options)) : NULL};
    if (!role)
        return error_set(error, EINVAL,
                         "--iam-role is needed: the role that Redshift reads the export as");
    if (!read_role(style, role, error))
        return false;
    if (!options)
        return true;
    if (g_str_has_suffix(style->options, ";"))
        style->options[strlen(style->options) - 1] = '\0';
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    if (!split_options(style->options, words, error) || !check_exclusions(words, error))
        return false;
    style->is_columnar = has(words, "PARQUET") || has(words, "ORC");
    for (int i = 1; i < COMPRESSIONS; i++)
        style->stated = has(words, compressions[i].keyword) ? &compressions[i] : style->stated;
    return !has(words, "QUOTE") || has(words, "CSV") ||
           error_set(error, EINVAL, "--copy-options: Redshift refuses QUOTE without CSV");
}

void copy_style_clear(CopyStyle *style) {
    g_free(style->role);
    g_free(style->options);
}

const Compression *copy_style_for_chunk(const CopyStyle *style, const char *key, GError **error) {
    const char *dot = strrchr(key, '.');
    g_autofree char *ending = g_ascii_strdown(dot ? dot + 1 : "", -1);
    const Compression *found = compressions;
    for (int i = 1; i < COMPRESSIONS; i++)
        found = is_among(ending, compressions[i].endings) ? &compressions[i] : found;
    if (style->is_columnar)
        return compressions;
    if (is_among(ending, "parquet orc"))
        error_set(error, EINVAL, "the chunk '%s' is not text; give --copy-options 'FORMAT AS %s'",
                  key, *ending == 'p' ? "PARQUET" : "ORC");
    else if (is_among(ending, "zip xz 7z lz4 snappy"))
        error_set(error, EINVAL, "the chunk '%s' has a compression that COPY cannot read", key);
    else if (style->stated && found != compressions && found != style->stated)
        error_set(error, EINVAL,
                  "the chunk '%s' is not %s, as --copy-options says; leave that word out", key,
                  style->stated->keyword);
    else
        return style->stated ? style->stated : found;
    return NULL;
}

void statement_append(GString *sql, const CopyStyle *style, const Copy *copy) {
    g_string_append(sql, "COPY ");
    if (copy->schema) {
        append_quoted(sql, copy->schema, '"', "\"");
        g_string_append_c(sql, '.');
    }
    append_quoted(sql, copy->table, '"', "\"");
    append_literal(g_string_append(sql, " FROM "), copy->manifest_url);
    g_string_append_printf(sql, " MANIFEST IAM_ROLE %s", style->role);
    /* Columnar files must be in the cluster's own region, and Redshift refuses to be told one. */
    if (copy->region && !style->is_columnar)
        append_literal(g_string_append(sql, " REGION "), copy->region);
    const char *parts[] = {style->options ? style->options : DEFAULT_BEFORE,
                           style->stated ? "" : copy->compression->keyword,
                           style->options ? "" : DEFAULT_AFTER};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_string_append_printf(sql, "%s%s", *parts[i] ? " " : "", parts[i]);
    g_string_append(sql, ";\n");
}

char *statement_mention(const char *url_start) {
    GString *text = g_string_new(" FROM ");
    append_literal(text, url_start);
    return g_string_free(g_string_truncate(text, text->len - 1), false);
}
