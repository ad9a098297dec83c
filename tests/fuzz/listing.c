/* Any reply gives an error, or a page whose keys are in order. */
#include "s3/page.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autoptr(GString) reply = g_string_new_len((const char *)bytes, (gssize)length);
    g_autoptr(GError) error = NULL;
    g_autoptr(Page) page = page_parse(reply, &error);
    g_assert(!page != !error);
    for (unsigned i = 1; page && i < page->items->len; i++)
        g_assert(strcmp(page_key(page, i - 1), page_key(page, i)) <= 0);
    return 0;
}
