/* Signed S3 calls that retry, follow a bucket to its region and keep to the server's clock. */
#pragma once

#include "core/retry.h"
#include "s3/endpoint.h"
#include "s3/http.h"
#include "s3/store.h"
#include "s3/traits.h"

typedef struct S3Client S3Client;
typedef struct S3Call S3Call;

/* Takes over the call and `error`, on a transport thread, and must finish the call's future. */
typedef void (*S3CallDone)(S3Call *call, GError *error);

struct S3Call {
    HttpJob job;
    S3Client *client;
    char *bucket, *key;
    GPtrArray *query, *headers;

    const char *reply_root; /* a 200 is a failure unless its body is this element, whole */
    bool slow;              /* the server may be silent for minutes */
    bool impatient;         /* it is not retried through an outage */
    bool conflict_is_final; /* a conflict cannot be cured by repeating it */
    S3CallDone done;        /* by default the future gives the call itself */
    Object *subject;        /* for `done` */
    uint64_t offset;        /* likewise */

    /* Private */
    Retry retry;
    unsigned corrections;
    char *signed_region;
    unsigned signed_generation;
    int64_t signed_clock_offset;
    GError *failure;
};

S3Client *s3_client_new(const S3Options *options, GError **error);
void s3_client_free(S3Client *client);
const Endpoint *s3_client_endpoint(const S3Client *client);
bool s3_client_is_anonymous(S3Client *client);
Traits *s3_client_traits(S3Client *client);
Traffic *s3_client_traffic(S3Client *client);

/* As far as calls have shown. */
char *s3_client_region(S3Client *client, const char *bucket);

S3Call *s3_call_new(S3Client *client, const char *method, const char *bucket, const char *key);
void s3_call_free(S3Call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(S3Call, s3_call_free)

void s3_call_query(S3Call *call, const char *name, const char *value);
/* "name: value", with the name in lower case. */
void s3_call_header(S3Call *call, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Both take over the call. The second continues the work behind another call's future. */
Future *s3_call_start(S3Call *call);
void s3_call_start_for(S3Call *call, Future *future);

/* The reply's ETag, bare. */
char *s3_call_etag(const S3Call *call);
/* That of what was written, from the body if the call has a `reply_root`. */
char *s3_written_etag(const S3Call *call, GError **error);
/* A date header of the reply, in nanoseconds; this machine's time if it has none. */
int64_t s3_call_time(const S3Call *call, const char *header);
