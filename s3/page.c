#include "s3/page.h"

#include <time.h>

#include "core/log.h"
#include "s3/xml.h"

typedef struct {
    Page *page;
    Object item;
    bool url_encoded, truncated;
    const char *last_of_kind[2];             /* files and folders come as two series */
    char minute[sizeof "2027-01-02T03:04:"]; /* of the last time, which the next often shares */
    int64_t minute_time;
} Parse;

/* To the second, which is all that a HEAD tells. */
static int64_t parse_time(Parse *parse, const char *text) {
    size_t length = sizeof parse->minute - 1;
    if (!*parse->minute || strncmp(text, parse->minute, length) != 0) {
        struct tm utc = {0};
        if (strptime(text, "%Y-%m-%dT%H:%M:", &utc) != text + length)
            return 0;
        memcpy(parse->minute, text, length);
        parse->minute_time = CLAMP(timegm(&utc), 0, INT64_MAX / NANOS_PER_SECOND - 60);
    }
    uint64_t second = strtoul(text + length, NULL, 10);
    return (parse->minute_time + (int64_t)MIN(second, 60)) * NANOS_PER_SECOND;
}

static void add_item(Parse *parse) {
    if (parse->item.key)
        g_array_append_val(parse->page->items, parse->item);
    parse->item = (Object){.version = "", .given_mtime = NO_TIME};
}

static void on_field(Parse *parse, const char *name, char *text) {
    GStringChunk *strings = parse->page->strings;
    if (g_str_equal(name, "Key")) {
        parse->item.key = g_string_chunk_insert(strings, text);
    } else if (g_str_equal(name, "Name")) {
        g_autofree char *folder = g_strconcat(text, "/", NULL);
        parse->item.key = g_string_chunk_insert(strings, folder);
    } else if (g_str_equal(name, "Size")) {
        parse->item.size = s3_size_in(text);
    } else if (g_str_equal(name, "LastModified")) {
        parse->item.modified = parse_time(parse, text);
    } else if (g_str_equal(name, "ETag") && s3_bare_etag(text)) {
        parse->item.version = g_string_chunk_insert(strings, text);
    }
}

static void on_element(void *data, const char *parent, const char *name, char *text) {
    Parse *parse = data;
    Page *page = parse->page;
    if (g_str_equal(parent, "Contents") || g_str_equal(parent, "Bucket"))
        on_field(parse, name, text);
    else if (g_str_equal(parent, "CommonPrefixes") && g_str_equal(name, "Prefix"))
        on_field(parse, "Key", text), add_item(parse);
    else if (g_str_equal(name, "Contents") || g_str_equal(name, "Bucket"))
        add_item(parse);
    else if (g_str_equal(name, "EncodingType"))
        parse->url_encoded = g_str_equal(text, "url");
    else if (g_str_equal(name, "IsTruncated"))
        parse->truncated = g_str_equal(text, "true");
    else if (g_str_equal(name, "NextContinuationToken") && *text)
        page->token = g_string_chunk_insert(page->strings, text);
    else if (g_str_equal(parent, "ListAllMyBucketsResult") &&
             g_str_equal(name, "ContinuationToken") && *text)
        page->token = g_string_chunk_insert(page->strings, text), parse->truncated = true;
}

/* In place. Fails for a key with a zero byte, which no C string can hold. */
static bool decode_key(char *key) {
    if (!strpbrk(key, "%+"))
        return true;
    g_autofree char *plain = g_uri_unescape_string(g_strdelimit(key, "+", ' '), NULL);
    if (!plain) {
        log_warning("the key '%s' is not shown, because it cannot be a path", key);
        return false;
    }
    memcpy(key, plain, strlen(plain) + 1);
    return true;
}

static int compare_items(const void *a, const void *b) {
    return strcmp(((const Object *)a)->key, ((const Object *)b)->key);
}

Page *page_parse(const GString *reply, GError **error) {
    g_autoptr(Page) page = g_new(Page, 1);
    *page = (Page){g_array_new(false, false, sizeof(Object)), NULL, true,
                   g_string_chunk_new(MAX(reply->len / 4, 64))};
    Parse parse = {.page = page};
    add_item(&parse);
    if (!xml_read(reply, on_element, &parse, error))
        return NULL;
    if (parse.truncated && !page->token) {
        error_set(error, EIO, "the server cut a listing short and gave no way to go on");
        return NULL;
    }
    page->token = parse.truncated ? page->token : NULL;

    unsigned kept = 0;
    for (unsigned i = 0; i < page->items->len; i++) {
        Object item = g_array_index(page->items, Object, i);
        if (parse.url_encoded && !decode_key(item.key))
            continue;
        const char **last = &parse.last_of_kind[*item.version == '\0'];
        page->sorted &= g_strcmp0(*last, item.key) < 0;
        *last = item.key;
        g_array_index(page->items, Object, kept++) = item;
    }
    g_array_set_size(page->items, kept);
    if (!page->sorted || (parse.last_of_kind[0] && parse.last_of_kind[1]))
        g_array_sort(page->items, compare_items);
    return g_steal_pointer(&page);
}

void page_free(Page *page) {
    g_array_unref(page->items);
    g_string_chunk_free(page->strings);
    g_free(page);
}
