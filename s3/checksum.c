#include "s3/checksum.h"

#include <openssl/evp.h>

char *s3_crc32c(const Buffer *content, GError **error) {
    uint32_t crc;
    if (!buffer_crc32c(content, &crc, error))
        return NULL;
    crc = GUINT32_TO_BE(crc);
    return g_base64_encode((const unsigned char *)&crc, sizeof crc);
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

bool s3_download_is_sound(const Exchange *exchange) {
    const char *stored = exchange_header(exchange, "x-amz-checksum-crc32c");
    /* That of a multipart object is one of its parts' checksums, which only its ETag may show. */
    const char *etag = exchange_header(exchange, "etag");
    if (!exchange->sink || exchange->status != 200 || !stored || strchr(stored, '-') ||
        (etag && strchr(etag, '-') &&
         g_strcmp0(exchange_header(exchange, "x-amz-checksum-type"), "FULL_OBJECT") != 0) ||
        exchange->received != buffer_length(exchange->sink))
        return true;
    g_autofree char *found = s3_crc32c(exchange->sink, NULL);
    return g_strcmp0(found, stored) == 0;
}
