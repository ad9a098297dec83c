#include "s3/download.h"

#include <inttypes.h>

#include "s3/checksum.h"

#define WITH_CHECKSUM "x-amz-checksum-mode: ENABLED"

/* A server or proxy that ignores the range or the condition still answers with success. */
static bool check_range(const S3Call *call, GError **error) {
    const Exchange *reply = &call->job.exchange;
    g_autofree char *etag = s3_call_etag(call);
    if (etag && !g_str_equal(etag, call->subject->version))
        return error_set(error, ESTALE, "it has changed");
    const char *range = exchange_header(reply, "content-range");
    g_autofree char *wanted = g_strdup_printf("bytes %" PRIu64 "-", call->offset);
    bool placed = range ? g_str_has_prefix(range, wanted) : call->offset == 0;
    return (placed && reply->received == buffer_length(reply->sink)) ||
           error_set(error, EIO, "the server sent other bytes than were asked for");
}

static void on_range(S3Call *call, GError *error) {
    Future *future = call->job.future;
    if (!error)
        check_range(call, &error);
    if (error && error->code == ENOENT)
        error->code = ESTALE;
    g_prefix_error(&error, "cannot read s3://%s/%s: ", call->bucket, call->key);
    s3_call_free(call);
    future_finish(future, NULL, NULL, error);
}

Future *s3_read(Store *store, const Object *object, uint64_t offset, Buffer *into) {
    S3Call *call = s3_store_call((S3Store *)store, "GET", object->key);
    /* S3 gives no checksum with a range. */
    if (buffer_length(into) == object->size)
        s3_call_header(call, WITH_CHECKSUM);
    else
        s3_call_header(call, "range: bytes=%" PRIu64 "-%" PRIu64, offset,
                       offset + buffer_length(into) - 1);
    s3_call_header(call, "if-match: \"%s\"", object->version);
    call->job.exchange.sink = buffer_ref(into);
    call->job.bulk = buffer_length(into) > MIB;
    call->subject = object_ref((Object *)object);
    call->offset = offset;
    call->done = on_range;
    return s3_call_start(call);
}

static void on_checksum(S3Call *finished, GError *error) {
    g_autoptr(S3Call) call = finished;
    g_autofree char *etag = s3_call_etag(call);
    uint32_t crc;
    bool is_known = !error && g_strcmp0(etag, call->subject->version) == 0 &&
                    s3_stored_crc(&call->job.exchange, &crc);
    /* What has been read of an object that is gone by now is still that object. */
    if (error_code(error) == ENOENT)
        g_clear_error(&error);
    g_prefix_error(&error, "cannot get the checksum of s3://%s/%s: ", call->bucket, call->key);
    future_finish(call->job.future, is_known ? g_memdup2(&crc, sizeof crc) : NULL, g_free, error);
}

Future *s3_checksum(Store *store, const Object *object) {
    S3Call *call = s3_store_call((S3Store *)store, "HEAD", object->key);
    s3_call_header(call, WITH_CHECKSUM);
    call->subject = object_ref((Object *)object);
    call->done = on_checksum;
    return s3_call_start(call);
}
