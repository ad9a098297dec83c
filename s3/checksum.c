#include "s3/checksum.h"

#include <openssl/evp.h>

#define CRC_HEADER "x-amz-checksum-crc32c"

char *s3_crc_text(uint32_t crc) {
    crc = GUINT32_TO_BE(crc);
    return g_base64_encode((const unsigned char *)&crc, sizeof crc);
}

void s3_add_crc(S3Call *call, uint32_t crc) {
    g_autofree char *text = s3_crc_text(crc);
    s3_call_header(call, CRC_HEADER ": %s", text);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

static bool take_piece(void *md5, const void *piece, size_t length, bool lasting, GError **error) {
    return EVP_DigestUpdate(md5, piece, length);
}

bool s3_add_md5(S3Call *call, GError **error) {
    const Exchange *exchange = &call->job.exchange;
    g_autoptr(EVP_MD_CTX) md5 = EVP_MD_CTX_new();
    if (!EVP_DigestInit_ex(md5, EVP_md5(), NULL))
        return error_set(error, ENOTSUP, "this store needs MD5, which OpenSSL here does not allow");
    if (exchange->text)
        take_piece(md5, exchange->text->str, exchange->text->len, false, NULL);
    else if (!buffer_visit(exchange->content, 0, buffer_length(exchange->content), take_piece, md5,
                           error))
        return false;
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_DigestFinal_ex(md5, digest, &length);
    g_autofree char *text = g_base64_encode(digest, length);
    s3_call_header(call, "content-md5: %s", text);
    return true;
}

bool s3_checksum_is_whole(const Exchange *exchange) {
    return g_ptr_array_find_with_equal_func(exchange->reply_headers, WHOLE_CHECKSUM_HEADER,
                                            g_str_equal, NULL);
}

bool s3_stored_crc(const Exchange *exchange, uint32_t *crc) {
    const char *text = exchange_header(exchange, CRC_HEADER);
    /* Only its ETag may show that an object has parts. */
    const char *etag = exchange_header(exchange, "etag");
    if (!text || strchr(text, '-') ||
        (etag && strchr(etag, '-') && !s3_checksum_is_whole(exchange)))
        return false;
    size_t length = 0;
    g_autofree uint32_t *stored = (uint32_t *)(void *)g_base64_decode(text, &length);
    *crc = length == sizeof *crc ? GUINT32_FROM_BE(*stored) : 0;
    return length == sizeof *crc;
}

bool s3_download_is_sound(const Exchange *exchange) {
    uint32_t stored, found;
    return !exchange->sink || exchange->status != 200 ||
           exchange->received != buffer_length(exchange->sink) ||
           !s3_stored_crc(exchange, &stored) ||
           (buffer_crc32c(exchange->sink, &found, NULL) && found == stored);
}
