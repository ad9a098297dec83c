/* Any bytes give an error, or a footer that can be read again and has the same columns. */
#include "tests/fuzz/target.h"
#include "tools/watch/footer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(Footer) footer = {0}, again = {0};
    if (footer_rewrite(&footer, bytes, length, length % 2, NULL))
        g_assert(footer_rewrite(&again, footer.bytes->data, footer.bytes->len, true, NULL) &&
                 again.leaves->len == footer.leaves->len && again.names->len == footer.names->len);
    return 0;
}
