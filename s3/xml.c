#include "s3/xml.h"

#include <expat.h>

#define DEEPEST 16
#define LONGEST_NAME 64

typedef struct {
    XML_Parser parser;
    ElementVisitor visit;
    void *data;
    unsigned depth;
    char names[DEEPEST + 1][LONGEST_NAME];
    GString *text;
} Reading;

static void on_start(void *data, const char *name, const char **attributes) {
    Reading *reading = data;
    if (++reading->depth > DEEPEST) {
        XML_StopParser(reading->parser, false);
        return;
    }
    memccpy(reading->names[reading->depth], name, '\0', LONGEST_NAME - 1);
    g_string_truncate(reading->text, 0);
}

static void on_text(void *data, const char *text, int length) {
    g_string_append_len(((Reading *)data)->text, text, length);
}

static void on_end(void *data, const char *name) {
    Reading *reading = data;
    if (reading->depth > DEEPEST)
        return;
    reading->visit(reading->data, reading->names[--reading->depth], name, reading->text->str);
    g_string_truncate(reading->text, 0);
}

/* S3 sends none, and entities are how XML is made to explode. */
static void on_doctype(void *data, const char *name, const char *system_id, const char *public_id,
                       int has_subset) {
    XML_StopParser(((Reading *)data)->parser, false);
}

bool xml_read(const GString *document, ElementVisitor visit, void *data, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    Reading reading = {
        .parser = XML_ParserCreate("UTF-8"), .visit = visit, .data = data, .text = text};
    XML_SetUserData(reading.parser, &reading);
    XML_SetElementHandler(reading.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reading.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reading.parser, on_doctype);
    /* A slow reply is padded in front, where XML allows nothing. */
    size_t padding = strspn(document->str, " \t\r\n");
    XML_Parse(reading.parser, document->str + padding, (int)(document->len - padding), true);
    enum XML_Error failure = XML_GetErrorCode(reading.parser);
    XML_ParserFree(reading.parser);
    return failure == XML_ERROR_NONE ||
           error_set(error, EIO, "the server sent bad XML: %s", XML_ErrorString(failure));
}

typedef struct {
    const char *name;
    char *text;
} Search;

static void keep_first(void *data, const char *parent, const char *name, char *text) {
    Search *search = data;
    if (!search->text && *text && g_str_equal(name, search->name))
        search->text = g_strdup(text);
}

char *xml_find(const GString *document, const char *name) {
    Search search = {name, NULL};
    if (!document || document->len == 0)
        return NULL;
    /* AWS repeats a key as it is, with control characters that XML forbids. */
    g_autoptr(GString) keyless = g_string_new(document->str);
    const char *key = strstr(keyless->str, "<Key>"), *end = key ? strstr(key, "</Key>") : NULL;
    if (end)
        g_string_erase(keyless, key - keyless->str, end - key + (gssize)strlen("</Key>"));
    xml_read(keyless, keep_first, &search, NULL);
    return search.text;
}

bool xml_ends_with(const GString *document, const char *root) {
    const char *tag = memrchr(document->str, '<', document->len);
    return tag && g_str_has_prefix(tag + 1 + (tag[1] == '/'), root) && strchr(tag, '>') &&
           (tag[1] == '/' || strstr(tag, "/>"));
}

char *s3_bare_etag(char *etag) {
    size_t length = etag ? strlen(etag) : 0;
    if (length >= 2 && etag[0] == '"' && etag[length - 1] == '"') {
        memmove(etag, etag + 1, length - 2);
        etag[length - 2] = '\0';
    }
    return etag && *etag && !strpbrk(etag, "\r\n") ? etag : NULL;
}

uint64_t s3_size_in(const char *text) {
    uint64_t size = g_ascii_strtoull(text, NULL, 10);
    return MIN(size, INT64_MAX / 2);
}
