#include "s3/client.h"

#include "core/log.h"
#include "core/sync.h"
#include "s3/checksum.h"
#include "s3/errors.h"
#include "s3/keeper.h"
#include "s3/profile.h"
#include "s3/xml.h"

#define STALL_SECONDS 30
#define SLOW_STALL_SECONDS 900
#define IMPATIENT_STALL_SECONDS 5
#define IMPATIENT_SECONDS 0.5
/* Region, clock, keys, checksums and conditions may each need one; more means that it is going in
 * circles. */
#define MOST_CORRECTIONS 5
/* The Date header is only good to a second, and S3 allows 15 minutes. */
#define CLOCK_TOLERANCE_SECONDS 60

struct S3Client {
    Endpoint endpoint;
    char *default_region, *ca_bundle;
    double patience;
    Http *http;
    Traits traits;
    Traffic traffic;
    Keeper *keeper; /* NULL for anonymous access */

    pthread_mutex_t lock;
    GHashTable *regions; /* by bucket */
    int64_t clock_offset;
};

static bool configure(S3Client *client, const S3Options *options, GError **error) {
    g_autoptr(GHashTable) profile = profile_load(options->profile, error);
    if (!profile)
        return false;
    const char *region = profile_choose(options->region, NAMES("AWS_REGION", "AWS_DEFAULT_REGION"),
                                        profile, NAMES("region"));
    client->default_region = g_strdup(region ? region : "us-east-1");
    if (!region_is_valid(client->default_region))
        return error_set(error, EINVAL, "'%s' is not a region; they look like eu-west-1", region);
    const char *bundle =
        profile_choose(options->ca_bundle, NAMES("AWS_CA_BUNDLE"), profile, NAMES("ca_bundle"));
    client->ca_bundle = bundle ? g_canonicalize_filename(bundle, NULL) : NULL;

    const char *url = options->endpoint
                          ? options->endpoint
                          : profile_endpoint(profile, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url");
    KeyQuery query = {options->profile, client->default_region, client->ca_bundle};
    return endpoint_init(&client->endpoint, url, error) &&
           (options->anonymous || keeper_open(&query, &client->keeper, error));
}

S3Client *s3_client_new(const S3Options *options, GError **error) {
    S3Client *client = g_new0(S3Client, 1);
    pthread_mutex_init(&client->lock, NULL);
    client->patience = options->retry_seconds;
    client->regions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!configure(client, options, error)) {
        s3_client_free(client);
        return NULL;
    }
    client->http = http_new(options->concurrency);
    return client;
}

void s3_client_free(S3Client *client) {
    if (client->http)
        http_free(client->http);
    g_clear_pointer(&client->keeper, keeper_free);
    endpoint_clear(&client->endpoint);
    g_hash_table_unref(client->regions);
    g_free(client->default_region);
    g_free(client->ca_bundle);
    g_free(client);
}

const Endpoint *s3_client_endpoint(const S3Client *client) {
    return &client->endpoint;
}

Traits *s3_client_traits(S3Client *client) {
    return &client->traits;
}

Traffic *s3_client_traffic(S3Client *client) {
    return &client->traffic;
}

static char *region_locked(const S3Client *client, const char *bucket) {
    const char *region = g_hash_table_lookup(client->regions, bucket);
    return g_strdup(region ? region : client->default_region);
}

char *s3_client_region(S3Client *client, const char *bucket) {
    LOCKED(&client->lock);
    return region_locked(client, bucket);
}

bool s3_client_is_anonymous(S3Client *client) {
    return !client->keeper;
}

static void sign_locked(S3Call *call, const char *path, const char *query, GPtrArray *headers) {
    S3Client *client = call->client;
    g_autoptr(Credentials) credentials = keeper_get(client->keeper, &call->signed_generation);
    g_autofree char *timestamp =
        sigv4_timestamp(time_now() / NANOS_PER_SECOND + client->clock_offset);
    /* Hashing the body would double the CPU time; the signed CRC header guards it instead. */
    g_ptr_array_add(headers, g_strdup("x-amz-content-sha256: " UNSIGNED_PAYLOAD));
    SignedRequest request = {call->job.exchange.method, path, query,    headers, UNSIGNED_PAYLOAD,
                             call->signed_region,       "s3", timestamp};
    sigv4_sign(&request, credentials);
}

static void prepare_attempt(HttpJob *job) {
    S3Call *call = (S3Call *)job;
    S3Client *client = call->client;
    Exchange *exchange = &job->exchange;
    LOCKED(&client->lock);
    g_free(call->signed_region);
    call->signed_region = region_locked(client, call->bucket);
    call->signed_clock_offset = client->clock_offset;

    g_autofree char *host = NULL, *path = NULL, *query = sigv4_query(call->query);
    endpoint_address(&client->endpoint, call->signed_region, call->bucket, call->key, &host, &path);
    g_free(exchange->url);
    exchange->url =
        g_strconcat(client->endpoint.scheme, "://", host, path, *query ? "?" : "", query, NULL);

    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < call->headers->len; i++)
        if (traits_allow(&client->traits, exchange->method, call->headers->pdata[i]))
            g_ptr_array_add(headers, g_strdup(call->headers->pdata[i]));
    g_ptr_array_add(headers, g_strconcat("host: ", host, NULL));
    if (client->keeper)
        sign_locked(call, path, query, headers);
    curl_slist_free_all(exchange->headers);
    /* Waiting for "100 Continue" costs a round trip. It is done once a connection has broken, which
     * may be all that is heard of a refusal in mid-body. */
    bool asks_first = job->bulk && exchange->content && exchange->result != CURLE_OK;
    exchange->headers = curl_slist_append(NULL, asks_first ? "Expect: 100-continue" : "Expect:");
    for (unsigned i = 0; i < headers->len; i++)
        exchange->headers = curl_slist_append(exchange->headers, headers->pdata[i]);
}

static bool learn_region_locked(const S3Call *call) {
    char *region = s3_region_hint(&call->job.exchange);
    if (!region || g_str_equal(region, call->signed_region)) {
        g_free(region);
        return false;
    }
    g_hash_table_insert(call->client->regions, g_strdup(call->bucket), region);
    return true;
}

static bool learn_clock_locked(const S3Call *call) {
    int64_t offset = (s3_call_time(call, "date") - time_now()) / NANOS_PER_SECOND;
    if (!exchange_header(&call->job.exchange, "date") ||
        ABS(offset - call->signed_clock_offset) < CLOCK_TOLERANCE_SECONDS)
        return false;
    call->client->clock_offset = offset;
    return true;
}

static bool learn_place_or_time(const S3Call *call, bool refused) {
    LOCKED(&call->client->lock);
    return learn_region_locked(call) || (refused && learn_clock_locked(call));
}

/* Whether the failure taught something that makes the next attempt differ. A HEAD's refusal has no
 * body to say why, so any refusal is checked for each cause. */
static bool learn_from(const S3Call *call, FaultKind kind) {
    const Exchange *exchange = &call->job.exchange;
    bool refused = kind == FAULT_CLOCK || kind == FAULT_CREDENTIALS ||
                   (exchange->status == 400 && exchange->reply->len == 0);
    Keeper *keeper = call->client->keeper;
    return learn_place_or_time(call, refused) || traits_learn(&call->client->traits, exchange) ||
           (refused && keeper && keeper_has_newer(keeper, call->signed_generation));
}

static void record_attempt(Traffic *traffic, const Exchange *exchange) {
    const char *id = exchange_header(exchange, "x-amz-request-id");
    log_debug("%s %s: %ld%s%.64s", exchange->method, exchange->url, exchange->status,
              id ? ", request " : "", id ? id : "");
    traffic->requests++;
    traffic->bytes_sent += exchange->sent;
    traffic->bytes_received += exchange->received;
}

static double review_attempt(HttpJob *job) {
    S3Call *call = (S3Call *)job;
    const Exchange *exchange = &job->exchange;
    record_attempt(&call->client->traffic, exchange);
    g_clear_error(&call->failure);
    traits_note_server(&call->client->traits, exchange);
    bool is_whole = exchange->result == CURLE_OK && exchange->status / 100 == 2 &&
                    (!call->reply_root || xml_ends_with(exchange->reply, call->reply_root));
    if (is_whole && s3_download_is_sound(exchange))
        return -1;
    FaultKind kind = is_whole ? FAULT_TRANSIENT : s3_explain_failure(exchange, &call->failure);
    if (is_whole)
        error_set(&call->failure, EIO, "its bytes do not fit the checksum stored with them");
    if (call->corrections < MOST_CORRECTIONS && learn_from(call, kind)) {
        call->corrections++;
        traffic_note_retry(&call->client->traffic, &call->retry, call->failure);
        return 0;
    }
    double pause;
    if (kind != FAULT_TRANSIENT ||
        (call->conflict_is_final && error_code(call->failure) == EBUSY) ||
        !retry_after_failure(&call->retry, clock_now(), &pause))
        return -1;
    traffic_note_retry(&call->client->traffic, &call->retry, call->failure);
    log_debug("trying again in %.2f s: %s", pause, call->failure->message);
    return pause;
}

static void finish_call(HttpJob *job, bool cancelled) {
    S3Call *call = (S3Call *)job;
    Future *future = job->future;
    if (cancelled) {
        g_clear_error(&call->failure);
        error_set(&call->failure, ECANCELED, "cancelled");
    }
    /* The memory is free for the next part before anybody hears that this one is done. */
    g_clear_pointer(&job->exchange.content, buffer_unref);
    call->done(call, g_steal_pointer(&call->failure));
    future_unref(future);
}

static void give_call_itself(S3Call *call, GError *error) {
    future_finish(call->job.future, call, (GDestroyNotify)s3_call_free, error);
}

S3Call *s3_call_new(S3Client *client, const char *method, const char *bucket, const char *key) {
    S3Call *call = g_new(S3Call, 1);
    *call = (S3Call){
        .job = {.exchange = {.method = method, .ca_bundle = client->ca_bundle},
                .prepare = prepare_attempt,
                .review = review_attempt,
                .finish = finish_call},
        .client = client,
        .bucket = g_strdup(bucket),
        .key = g_strdup(key),
        .query = g_ptr_array_new_with_free_func(g_free),
        .headers = g_ptr_array_new_with_free_func(g_free),
        .done = give_call_itself,
    };
    return call;
}

void s3_call_free(S3Call *call) {
    exchange_clear(&call->job.exchange);
    object_assign(&call->subject, NULL);
    g_ptr_array_unref(call->query);
    g_ptr_array_unref(call->headers);
    g_free(call->bucket);
    g_free(call->key);
    g_free(call->signed_region);
    g_free(call);
}

void s3_call_query(S3Call *call, const char *name, const char *value) {
    g_ptr_array_add(call->query, g_strdup(name));
    g_ptr_array_add(call->query, g_strdup(value));
}

void s3_call_header(S3Call *call, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *header = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(call->headers, g_strdelimit(header, "\r\n", ' '));
}

void s3_call_start_for(S3Call *call, Future *future) {
    double patience = call->client->patience;
    call->retry.patience = call->impatient ? MIN(patience, IMPATIENT_SECONDS) : patience;
    call->job.exchange.stall_seconds = call->impatient ? IMPATIENT_STALL_SECONDS
                                       : call->slow    ? SLOW_STALL_SECONDS
                                                       : (long)CLAMP(patience, 2, STALL_SECONDS);
    call->job.future = future_ref(future);
    http_submit(call->client->http, &call->job);
}

Future *s3_call_start(S3Call *call) {
    Future *future = future_new();
    s3_call_start_for(call, future);
    return future;
}

char *s3_call_etag(const S3Call *call) {
    g_autofree char *etag = g_strdup(exchange_header(&call->job.exchange, "etag"));
    return g_strdup(s3_bare_etag(etag));
}

char *s3_written_etag(const S3Call *call, GError **error) {
    g_autofree char *etag =
        call->reply_root ? xml_find(call->job.exchange.reply, "ETag") : s3_call_etag(call);
    if (s3_bare_etag(etag))
        return g_steal_pointer(&etag);
    error_set(error, EIO, "the server's reply has no ETag");
    return NULL;
}

int64_t s3_call_time(const S3Call *call, const char *header) {
    const char *text = exchange_header(&call->job.exchange, header);
    time_t seconds = text ? curl_getdate(text, NULL) : -1;
    return seconds >= 0 && seconds < INT64_MAX / NANOS_PER_SECOND ? seconds * NANOS_PER_SECOND
                                                                  : time_now();
}
