/* A path, and the target of a link there. Variants of a name read back, a link that is let through
 * stays inside, and a name that is written as JSON stays the same string. */
#include <cjson/cJSON.h>

#include "fs/in_place.c" // NOLINT(bugprone-suspicious-include)
#include "tests/fuzz/target.h"
#include "tools/watch/escape.h"

static void check_variants(const char *name) {
    uint32_t variant;
    g_autofree char *plain = variant_parse(name, &variant), *made = variant_name(plain, variant);
    g_assert(g_str_equal(made, name));
    g_autofree char *second = variant_name(name, 2), *again = variant_parse(second, &variant);
    g_assert(!*name || (variant == 2 && g_str_equal(again, name)));
}

static void check_link(const char *path, const char *target) {
    g_autofree char *link = g_canonicalize_filename(path + strspn(path, "/"), "/");
    g_autofree char *folder = key_parent(link + 1), *above = g_strconcat("/\1/", folder, NULL);
    g_autofree char *reached = g_canonicalize_filename(target, above);
    g_assert(!stays_inside(link + 1, target) || g_str_has_prefix(reached, "/\1"));
}

static void check_json(const char *text) {
    g_autofree char *json = g_malloc(ESCAPED_BYTES(strlen(text)) + 1);
    *escape_json(json, text, strlen(text)) = '\0';
    for (const char *c = json; *c; c++)
        g_assert((unsigned char)*c >= ' ');
    cJSON *value = cJSON_ParseWithOpts(json, NULL, true);
    g_assert_cmpstr(cJSON_GetStringValue(value), ==, text);
    cJSON_Delete(value);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 2);
    check_variants(key_name(texts[0]));
    check_link(texts[0], texts[1]);
    check_json(texts[0]);
    return 0;
}
