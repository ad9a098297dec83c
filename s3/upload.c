#include "s3/upload.h"

#include <inttypes.h>

#include "s3/checksum.h"
#include "s3/metadata.h"
#include "s3/orphans.h"
#include "s3/xml.h"

/* A smaller body costs no more than any other request. */
#define BULK_BYTES MIB

typedef struct {
    Future *sent; /* gives the part's ETag */
    uint32_t crc; /* 0 for a copied part */
    uint64_t end;
} SentPart;

typedef struct {
    Upload upload;
    Target *target;
    char *id;
    UploadNote *note;
    bool names_checksums;    /* Complete repeats each part's checksum */
    bool has_whole_checksum; /* and gives that of the object */
    bool has_random_etags;   /* for the same bytes, as under KMS */
    bool complete;
    GArray *parts;
} S3Upload;

static const S3Store *store_of(const Upload *upload) {
    return (const S3Store *)upload->store;
}

static void add_condition(S3Call *call, const Target *target) {
    if (target->replaces)
        s3_call_header(call, "if-match: \"%s\"", target->replaces);
    else
        s3_call_header(call, "if-none-match: *");
}

static bool check_condition(Store *store, const Target *target, GError **error) {
    g_autoptr(Object) there = NULL;
    return store_stat(store, target->key, &there, error) &&
           (g_strcmp0(there ? there->version : NULL, target->replaces) == 0 ||
            target_conflict(target, error));
}

/* Takes over the call. `accepted` tells whether the server said yes. */
static Object *try_to_publish(const S3Store *store, S3Call *call, const Target *target,
                              uint64_t size, bool *accepted, GError **error) {
    if (s3_client_traits(store->client)->conditions != CONDITIONS_KEPT &&
        !check_condition((Store *)store, target, error)) {
        s3_call_free(call);
        return NULL;
    }
    add_condition(call, target);
    g_autoptr(Future) published = s3_call_start(call);
    *accepted = future_wait(published, error);
    g_autofree char *etag = *accepted ? s3_written_etag(call, error) : NULL;
    return etag ? target_result(target, etag, size, s3_call_time(call, "date")) : NULL;
}

/* Makes the request that publishes an object. Any attempt may have succeeded unheard, and its
 * repeat then looks like a conflict, so a failure is believed only once the object is not ours. */
static Object *publish(const S3Store *store, S3Call *call, const Target *target, uint64_t size,
                       bool *accepted, GError **error) {
    g_autoptr(GError) failure = NULL;
    Object *object = try_to_publish(store, call, target, size, accepted, &failure);
    int code = error_code(failure);
    g_autoptr(GError) doubt = NULL;
    if (!object)
        s3_find_own_write(store, target, size, code == EIO || code == ETIMEDOUT, &object, &doubt);
    if (object)
        return object;
    if (code != ESTALE && code != EBUSY && (code != ENOENT || !target->replaces))
        error_copy(error, failure);
    else if (!doubt)
        target_conflict(target, error);
    else /* As a conflict, it would land a second time under the next name. */
        error_set(error, EIO,
                  "'%s' is taken, perhaps by this very write, and cannot be looked up: %s",
                  target->key, doubt->message);
    return NULL;
}

static bool attach_content(S3Call *call, Buffer *content, uint32_t *crc, GError **error) {
    call->job.exchange.content = buffer_ref(content);
    call->job.bulk = buffer_length(content) >= BULK_BYTES;
    if (!buffer_crc32c(content, crc, error))
        return false;
    s3_add_crc(call, *crc);
    return s3_client_traits(call->client)->is_known || s3_add_md5(call, error);
}

static S3Call *put_call(const S3Store *store, const Target *target, Buffer *content,
                        GError **error) {
    g_autoptr(S3Call) call = s3_store_call(store, "PUT", target->key);
    s3_describe_target(call, store, target);
    return attach_content(call, content, &(uint32_t){0}, error) ? g_steal_pointer(&call) : NULL;
}

/* Repeats a create that has just succeeded. A store that lets it through stores the same again. */
static void try_conditions(const S3Store *store, const Target *target, Buffer *content) {
    S3Call *call = put_call(store, target, content, NULL);
    if (!call)
        return;
    add_condition(call, target);
    call->impatient = true;
    g_autoptr(Future) repeated = s3_call_start(call);
    g_autoptr(GError) failure = NULL;
    if (future_wait(repeated, &failure) || error_code(failure) == ESTALE)
        traits_set_conditions(s3_client_traits(store->client),
                              failure ? CONDITIONS_KEPT : CONDITIONS_IGNORED);
}

Object *s3_put(Store *base, const Target *target, Buffer *content, GError **error) {
    const S3Store *store = (S3Store *)base;
    S3Call *call = put_call(store, target, content, error);
    bool accepted;
    Object *object =
        call ? publish(store, call, target, buffer_length(content), &accepted, error) : NULL;
    if (object && !target->replaces &&
        s3_client_traits(store->client)->conditions == CONDITIONS_UNKNOWN)
        try_conditions(store, target, content);
    return object;
}

static void sent_part_clear(void *data) {
    g_clear_pointer(&((SentPart *)data)->sent, future_unref);
}

typedef struct {
    const char *key, *id;
    bool same_key, other_id, found;
} RivalSearch;

static void spot_rival(void *data, const char *parent, const char *name, char *text) {
    RivalSearch *search = data;
    if (g_str_equal(name, "Key"))
        search->same_key = g_str_equal(text, search->key);
    else if (g_str_equal(name, "UploadId"))
        search->other_id = !g_str_equal(text, search->id);
    else if (g_str_equal(name, "Upload"))
        search->found |= search->same_key && search->other_id;
}

/* Asked after our own upload is open, so that of two rivals at least one sees the other. Where
 * uploads cannot be listed, the condition at the commit still keeps both from winning. */
static bool check_uncontested(const S3Upload *upload, bool heed_rivals, GError **error) {
    const S3Store *store = store_of(&upload->upload);
    const Target *target = upload->target;
    g_autofree char *key = NULL, *bucket = s3_store_split(store, target->key, &key);
    S3Call *call = s3_call_new(store->client, "GET", bucket, "");
    call->impatient = true;
    s3_call_query(call, "uploads", "");
    s3_call_query(call, "prefix", key);
    s3_call_query(call, "max-uploads", "2");
    g_autoptr(Future) listed = s3_call_start(call);

    if (!check_condition(upload->upload.store, target, error))
        return false;
    RivalSearch search = {key, upload->id};
    if (heed_rivals && !target->replaces && future_wait(listed, NULL))
        xml_read(call->job.exchange.reply, spot_rival, &search, NULL);
    return !search.found || target_conflict(target, error);
}

Upload *s3_upload_new(Store *base, const Target *target, bool copies, GError **error) {
    const S3Store *store = (S3Store *)base;
    S3Call *call = s3_store_call(store, "POST", target->key);
    call->reply_root = "InitiateMultipartUploadResult";
    s3_call_query(call, "uploads", "");
    s3_describe_target(call, store, target);
    /* Not every store gives a checksum for a copied part. Sent parts are verified either way. */
    if (!copies)
        s3_call_header(call, "x-amz-checksum-algorithm: CRC32C");
    /* Only such a checksum lets a reader check the object. R2 refuses it. */
    if (!copies && s3_client_traits(store->client)->is_known)
        s3_call_header(call, WHOLE_CHECKSUM_HEADER);
    g_autoptr(Future) created = s3_call_start(call);
    if (!future_wait(created, error))
        return NULL;
    char *id = xml_find(call->job.exchange.reply, "UploadId");
    if (!id) {
        error_set(error, EIO, "the server gave no upload id");
        return NULL;
    }
    const char *encryption = exchange_header(&call->job.exchange, "x-amz-server-side-encryption");
    S3Upload *upload = g_new(S3Upload, 1);
    *upload = (S3Upload){.upload = {base},
                         .target = target_copy(target),
                         .id = id,
                         .note = upload_note_new(store, target->key, id),
                         .names_checksums = !copies,
                         .has_random_etags = encryption && g_str_has_prefix(encryption, "aws:kms"),
                         .has_whole_checksum = !copies && s3_checksum_is_whole(&call->job.exchange),
                         .parts = g_array_new(false, true, sizeof(SentPart))};
    g_array_set_clear_func(upload->parts, sent_part_clear);
    /* A Create that had to be repeated may have opened another upload, which is no rival. */
    if (!target->yields || check_uncontested(upload, call->job.exchange.requests == 1, error))
        return &upload->upload;
    s3_upload_free(&upload->upload);
    return NULL;
}

static void on_part(S3Call *finished, GError *error) {
    g_autoptr(S3Call) call = finished;
    char *etag = error ? NULL : s3_written_etag(call, &error);
    future_finish(call->job.future, etag, g_free, error);
}

static S3Call *part_call(const S3Upload *upload, Part part) {
    S3Call *call = s3_store_call(store_of(&upload->upload), "PUT", upload->target->key);
    g_autofree char *number = g_strdup_printf("%u", part.index + 1);
    s3_call_query(call, "partNumber", number);
    s3_call_query(call, "uploadId", upload->id);
    call->job.must_not_double = upload->has_random_etags;
    call->done = on_part;
    return call;
}

static Future *start_part(S3Upload *upload, Part part, S3Call *call, uint32_t crc) {
    g_array_set_size(upload->parts, MAX(upload->parts->len, part.index + 1));
    SentPart *slot = &g_array_index(upload->parts, SentPart, part.index);
    sent_part_clear(slot);
    *slot = (SentPart){s3_call_start(call), crc, part.offset + part.length};
    return future_ref(slot->sent);
}

Future *s3_upload_send(Upload *base, Part part, Buffer *content) {
    S3Upload *upload = (S3Upload *)base;
    g_autoptr(S3Call) call = part_call(upload, part);
    GError *error = NULL;
    uint32_t crc;
    return attach_content(call, content, &crc, &error)
               ? start_part(upload, part, g_steal_pointer(&call), crc)
               : future_new_finished(NULL, NULL, error);
}

Future *s3_upload_copy(Upload *base, Part part, const Object *source) {
    S3Upload *upload = (S3Upload *)base;
    S3Call *call = part_call(upload, part);
    s3_describe_source(call, store_of(base), source);
    /* S3 refuses a range of a source that is no larger than the smallest part. */
    if (part.length < source->size)
        s3_call_header(call, "x-amz-copy-source-range: bytes=%" PRIu64 "-%" PRIu64, part.offset,
                       part.offset + part.length - 1);
    call->reply_root = "CopyPartResult";
    call->slow = call->job.bulk = true;
    return start_part(upload, part, call, 0);
}

static GString *list_parts(const S3Upload *upload, unsigned count) {
    bool names_checksums = upload->names_checksums &&
                           !s3_client_traits(store_of(&upload->upload)->client)->refuses_crc;
    GString *body = g_string_new("<CompleteMultipartUpload>");
    for (unsigned i = 0; i < count; i++) {
        const SentPart *part = &g_array_index(upload->parts, SentPart, i);
        g_autofree char *etag = g_markup_escape_text(future_get(part->sent, NULL), -1);
        g_string_append_printf(body, "<Part><PartNumber>%u</PartNumber><ETag>\"%s\"</ETag>", i + 1,
                               etag);
        if (names_checksums) {
            g_autofree char *crc = s3_crc_text(part->crc);
            g_string_append_printf(body, "<ChecksumCRC32C>%s</ChecksumCRC32C>", crc);
        }
        g_string_append(body, "</Part>");
    }
    return g_string_append(body, "</CompleteMultipartUpload>");
}

static void add_whole_checksum(S3Call *call, const S3Upload *upload, unsigned count,
                               uint64_t size) {
    uint32_t crc = 0;
    for (unsigned i = 0; i < count; i++) {
        const SentPart *part = &g_array_index(upload->parts, SentPart, i);
        crc ^= crc32c_share(part->crc, size - part->end);
    }
    s3_add_crc(call, crc);
    s3_call_header(call, WHOLE_CHECKSUM_HEADER);
}

Object *s3_upload_commit(Upload *base, unsigned parts, uint64_t size, GError **error) {
    S3Upload *upload = (S3Upload *)base;
    S3Call *call = s3_store_call(store_of(base), "POST", upload->target->key);
    s3_call_query(call, "uploadId", upload->id);
    s3_call_header(call, "content-type: application/xml");
    s3_call_header(call, "x-amz-mp-object-size: %" PRIu64, size);
    if (upload->has_whole_checksum)
        add_whole_checksum(call, upload, parts, size);
    call->job.exchange.text = list_parts(upload, parts);
    call->reply_root = "CompleteMultipartUploadResult";
    call->slow = call->conflict_is_final = true;
    /* Unless Complete is accepted the upload is aborted, even if the object turns out to be ours:
     * it may have come from an earlier upload of the same write. */
    return publish(store_of(base), call, upload->target, size, &upload->complete, error);
}

void s3_upload_free(Upload *base) {
    S3Upload *upload = (S3Upload *)base;
    upload_note_close(upload->note, upload->complete);
    target_free(upload->target);
    g_array_unref(upload->parts);
    g_free(upload->id);
    g_free(upload);
}
