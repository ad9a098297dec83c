#include "s3/errors.h"

#include "s3/endpoint.h"
#include "s3/xml.h"

typedef struct {
    const char *code; /* or NULL to go by the status alone */
    long status;
    int error;
    FaultKind kind;
    const char *advice;
} Meaning;

#define CHECK_KEYS "check the AWS credentials, or choose others with --profile"

static const Meaning meanings[] = {
    {"NoSuchBucket", 0, ENOENT, FAULT_FINAL, "check the bucket's name, or create it"},
    {"InvalidAccessKeyId", 0, EACCES, FAULT_CREDENTIALS, CHECK_KEYS},
    {"SignatureDoesNotMatch", 0, EACCES, FAULT_CREDENTIALS, "check the secret access key"},
    {"ExpiredToken", 0, EACCES, FAULT_CREDENTIALS, "renew the AWS credentials"},
    {"TokenRefreshRequired", 0, EACCES, FAULT_CREDENTIALS, "renew the AWS credentials"},
    {"InvalidToken", 0, EACCES, FAULT_CREDENTIALS, CHECK_KEYS},
    {"RequestTimeTooSkewed", 0, EACCES, FAULT_CLOCK, "set this machine's clock"},
    {"InvalidObjectState", 0, EACCES, FAULT_FINAL, "restore the archived object first"},
    {"InvalidStorageClass", 0, EINVAL, FAULT_FINAL, "check --storage-class"},
    {"RequestTimeout", 0, ETIMEDOUT, FAULT_TRANSIENT, NULL},
    {"InternalError", 0, EIO, FAULT_TRANSIENT, NULL},
    {"SlowDown", 0, EIO, FAULT_TRANSIENT, NULL},
    {"Throttling", 0, EIO, FAULT_TRANSIENT, NULL},
    {"ThrottlingException", 0, EIO, FAULT_TRANSIENT, NULL},
    {"KMS.ThrottlingException", 0, EIO, FAULT_TRANSIENT, NULL},
    {"OperationAborted", 0, EIO, FAULT_TRANSIENT, NULL},
    {"BadDigest", 0, EIO, FAULT_TRANSIENT, NULL},
    {"InvalidDigest", 0, EIO, FAULT_TRANSIENT, NULL},
    {"XAmzContentChecksumMismatch", 0, EIO, FAULT_TRANSIENT, NULL},
    {"IncompleteBody", 0, EIO, FAULT_TRANSIENT, NULL},
    {"ConditionalRequestConflict", 0, EBUSY, FAULT_TRANSIENT, NULL},
    {"PreconditionFailed", 0, ESTALE, FAULT_FINAL, NULL},
    {"NoSuchUpload", 0, ECANCELED, FAULT_FINAL, NULL},
    {"KeyTooLongError", 0, ENAMETOOLONG, FAULT_FINAL, NULL},
    {"EntityTooLarge", 0, EFBIG, FAULT_FINAL, NULL},
    {"XMinioInvalidObjectName", 0, EINVAL, FAULT_FINAL, NULL},
    {"XMinioAdminBucketQuotaExceeded", 0, EDQUOT, FAULT_FINAL, NULL},
    {"QuotaExceeded", 0, EDQUOT, FAULT_FINAL, NULL},
    {NULL, 200, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 206, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 301, EIO, FAULT_FINAL, "check --region and --endpoint"},
    {NULL, 307, EIO, FAULT_FINAL, "check --region and --endpoint"},
    {NULL, 403, EACCES, FAULT_CREDENTIALS, "check the credentials and what they are allowed"},
    {NULL, 404, ENOENT, FAULT_FINAL, NULL},
    {NULL, 408, ETIMEDOUT, FAULT_TRANSIENT, NULL},
    {NULL, 412, ESTALE, FAULT_FINAL, NULL},
    {NULL, 416, ESTALE, FAULT_FINAL, NULL},
    {NULL, 429, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 500, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 501, ENOTSUP, FAULT_FINAL, NULL},
    {NULL, 502, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 503, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 504, EIO, FAULT_TRANSIENT, NULL},
    {NULL, 507, ENOSPC, FAULT_FINAL, NULL},
};

static Meaning meaning_of(const char *code, long status) {
    for (const Meaning *each = meanings; each < meanings + G_N_ELEMENTS(meanings); each++)
        if (each->code ? g_strcmp0(each->code, code) == 0 : each->status == status)
            return *each;
    return (Meaning){.error = EIO, .kind = FAULT_FINAL};
}

static FaultKind explain_transport(const Exchange *exchange, GError **error) {
    CURLcode result = exchange->result;
    const char *cause = *exchange->result_text ? exchange->result_text : curl_easy_strerror(result);
    bool untrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    error_set(error, result == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : EIO, "%s; %s", cause,
              untrusted ? "name the certificate's authority with --ca-bundle"
                        : "check --endpoint and the network");
    return untrusted || result == CURLE_URL_MALFORMAT ? FAULT_FINAL : FAULT_TRANSIENT;
}

FaultKind s3_explain_failure(const Exchange *exchange, GError **error) {
    if (exchange->local_failure) {
        error_copy(error, exchange->local_failure);
        return FAULT_FINAL;
    }
    /* A refusal in mid-upload also breaks the transfer, and is the better explanation. */
    if (exchange->result != CURLE_OK && exchange->status < 300)
        return explain_transport(exchange, error);

    g_autofree char *code = xml_find(exchange->reply, "Code");
    g_autofree char *message = xml_find(exchange->reply, "Message");
    g_autofree char *region = s3_region_hint(exchange);
    const char *request_id = exchange_header(exchange, "x-amz-request-id");
    Meaning meaning = meaning_of(code, exchange->status);
    g_autoptr(GString) text = g_string_new(NULL);
    if (code)
        g_string_printf(text, "%.64s: %.300s", code, message ? message : "no reason given");
    else
        g_string_assign(text, exchange->status / 100 == 2 ? "the reply is cut short or not S3's"
                                                          : "the server refused");
    g_string_append_printf(text, " (HTTP %ld", exchange->status);
    if (region && exchange->status != 403)
        g_string_append_printf(text, ", region %s", region);
    if (request_id)
        g_string_append_printf(text, ", request %.64s", request_id);
    g_string_append_c(text, ')');
    if (meaning.advice)
        g_string_append_printf(text, "; %s", meaning.advice);
    error_set(error, meaning.error, "%s", text->str);
    return meaning.kind;
}

char *s3_region_hint(const Exchange *exchange) {
    long status = exchange->status;
    if (status / 100 != 3 && status != 400 && status != 403)
        return NULL;
    const char *header = exchange_header(exchange, "x-amz-bucket-region");
    g_autofree char *region = header ? g_strdup(header) : xml_find(exchange->reply, "Region");
    return region && region_is_valid(region) ? g_steal_pointer(&region) : NULL;
}
