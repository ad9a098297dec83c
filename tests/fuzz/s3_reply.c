/* The headers of a reply, and after a zero byte its body, read as an object with its tags, as a
 * failure, and as keys. Nothing that goes into a later request can start another header. */
// NOLINTBEGIN(bugprone-suspicious-include)
#include "s3/exchange.c"
#include "s3/metadata.c"
#include "s3/sts.c"
// NOLINTEND(bugprone-suspicious-include)
#include "s3/checksum.h"
#include "s3/errors.h"
#include "tests/fuzz/target.h"

static void check_object(const S3Call *call) {
    g_autoptr(Object) object = object_from_head(call, "key");
    apply_tags(object, call);
    g_assert(!strpbrk(object->version, "\r\n"));
    for (char **property = object->properties; *property; property++)
        g_assert(!strchr(*property, '\n') && !g_str_has_prefix(*property, WRITE_HEADER));
    uint32_t crc, again;
    if (s3_stored_crc(&call->job.exchange, &crc)) {
        g_autofree char *text = s3_crc_text(crc);
        g_autofree char *header = g_strconcat("x-amz-checksum-crc32c: ", text, NULL);
        g_autoptr(GPtrArray) headers = g_ptr_array_new();
        g_ptr_array_add(headers, header);
        g_assert(s3_stored_crc(&(Exchange){.reply_headers = headers}, &again) && again == crc);
    }
    if (object->given_mtime == NO_TIME)
        return;
    g_autofree char *written = format_mtime(object->given_mtime);
    g_assert_cmpint(parse_mtime(written), ==, object->given_mtime);
}

static void check_failure(const Exchange *exchange) {
    g_autoptr(GError) error = NULL;
    s3_explain_failure(exchange, &error);
    g_assert(error_code(error) > 0 && strlen(error->message) < 1000);
    g_autofree char *region = s3_region_hint(exchange);
    g_assert(!region || !strpbrk(region, "./:@ \r\n"));
    if (xml_ends_with(exchange->reply, "Tagging"))
        g_assert(memmem(exchange->reply->str, exchange->reply->len, "Tagging", strlen("Tagging")));
}

static void check_keys(const GString *reply) {
    g_autoptr(Credentials) keys = NULL;
    if (read_keys("STS", reply, &keys, NULL) || credentials_parse("JSON", reply->str, &keys, NULL))
        g_assert(keys->secret && is_header_safe(keys->key_id) &&
                 is_header_safe(keys->session_token));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 2);
    S3Call call = {.job.exchange = {.reply_headers = g_ptr_array_new_with_free_func(g_free),
                                    .reply = g_string_new(texts[1])}};
    g_auto(GStrv) lines = g_strsplit(texts[0], "\n", -1);
    for (char **line = lines; *line; line++)
        take_header(*line, 1, strlen(*line), &call.job.exchange);
    check_object(&call);
    check_failure(&call.job.exchange);
    check_keys(call.job.exchange.reply);
    exchange_clear(&call.job.exchange);
    return 0;
}
