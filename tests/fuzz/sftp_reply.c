/* The parser of SFTP replies, on any bytes. */
#include "sftp/wire.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    Span data = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Reply) reply = reply_parse((Span){bytes, length}, &data, &error);
    g_assert_true(!reply == (error != NULL));
    if (!reply)
        return 0;
    g_assert_true(data.left == 0 || (data.at >= bytes && data.at + data.left <= bytes + length));
    g_assert_true(reply->type != FXP_HANDLE || reply_span(reply).left <= LARGEST_HANDLE);
    g_assert_true(!reply->names || reply->names->len <= length / 12);
    g_assert_true(reply->attributes.size <= INT64_MAX);
    if (!reply_check(reply, &error))
        g_assert_true(g_utf8_validate(error->message, -1, NULL) && error->code > 0);
    return 0;
}
