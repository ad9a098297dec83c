#include "tools/source.h"

#include "core/local_store.h"
#include "s3/store.h"

#define S3_SCHEME "s3://"
#define FILE_SCHEME "file://"
#define LONGEST_ADAPTIVE_TTL 60.0

static const char *after_scheme(const char *url, const char *scheme) {
    return g_ascii_strncasecmp(url, scheme, strlen(scheme)) == 0 ? url + strlen(scheme) : NULL;
}

const char *source_local_folder(const char *url) {
    const char *path = after_scheme(url, FILE_SCHEME);
    return path && *path == '/' ? path : NULL;
}

/* Not /tmp, which is often memory. */
char *source_temp_folder(void) {
    const char *given = g_getenv("TMPDIR");
    return g_canonicalize_filename(given && *given ? given : "/var/tmp", NULL);
}

static bool lands(const Options *options) {
    return g_ascii_strcasecmp(options->partition, "none") != 0;
}

static bool check_encryption(const Options *options, GError **error) {
    static const char *const kinds[] = {"AES256", "aws:kms", "aws:kms:dsse", NULL};
    if (options->sse && !g_strv_contains(kinds, options->sse))
        return error_set(error, EINVAL, "--sse takes AES256, aws:kms or aws:kms:dsse, not '%s'",
                         options->sse);
    return !options->sse_kms_key || g_strcmp0(options->sse, "AES256") != 0 ||
           error_set(error, EINVAL, "--sse-kms-key needs --sse aws:kms, not AES256");
}

bool source_prepare(Source *source, const char *url, const Options *options, GError **error) {
    bool is_s3 = after_scheme(url, S3_SCHEME) != NULL;
    if (!is_s3 && !source_local_folder(url))
        return error_set(error, EINVAL,
                         "the source must be s3://, s3://BUCKET[/PREFIX] or file:///DIR");
    if (!is_s3 && (options->sse || options->sse_kms_key || options->storage_class))
        return error_set(error, EINVAL, "--sse, --sse-kms-key and --storage-class need s3://");
    if (!check_encryption(options, error))
        return false;
    source->partitioning = partitioning_new(lands(options) ? options->partition : PARTITION_DEFAULT,
                                            options->timezone, error);
    return source->partitioning != NULL;
}

static Store *open_store(const char *url, const Options *options, GError **error) {
    if (source_local_folder(url))
        return local_store_new(source_local_folder(url), error);
    g_autofree char *state_dir = g_build_filename(g_get_user_state_dir(), "hourfs", NULL);
    g_autofree char *storage_class =
        options->storage_class ? g_ascii_strup(options->storage_class, -1) : NULL;
    S3Options s3 = {
        .endpoint = options->endpoint,
        .region = options->region,
        .profile = options->profile,
        .ca_bundle = options->ca_bundle,
        .anonymous = options->anonymous,
        .sse = options->sse,
        .sse_kms_key = options->sse_kms_key,
        .storage_class = storage_class,
        .concurrency = (unsigned)options->concurrency,
        .retry_seconds = (double)options->retry_timeout / 1000,
        .state_dir = state_dir,
    };
    return s3_store_new(after_scheme(url, S3_SCHEME), &s3, error);
}

static Transfers plan_transfers(const Source *source, const Options *options) {
    bool grows = options->part_size == UNSET;
    uint64_t size = grows ? DEFAULT_PART_BYTES : options->part_size;
    size = (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    return (Transfers){
        .store = source->store,
        .budget = source->budget,
        .parts = {size, grows},
        .threshold = options->multipart_threshold == UNSET ? size : options->multipart_threshold,
        .concurrency = (unsigned)options->concurrency,
    };
}

bool source_connect(Source *source, const char *url, const Options *options, GError **error) {
    g_autofree char *temp_folder = source_temp_folder();
    /* The rest is for the buffers of libfuse and libcurl. */
    source->budget = budget_new(options->memory / 4 * 3, temp_folder, error);
    source->store = source->budget ? open_store(url, options, error) : NULL;
    if (!source->store || !source->store->ops->check(source->store, error))
        return false;
    bool adaptive = options->cache_ttl == UNSET;
    source->lake = lake_new(&(LakeConfig){
        .transfers = plan_transfers(source, options),
        .partitioning = source->partitioning,
        .lands = lands(options),
        .replace = options->replace,
        .lookback = options->lookback,
        .lifetime = {adaptive ? LONGEST_ADAPTIVE_TTL : (double)options->cache_ttl / 1000, adaptive},
    });
    return true;
}

void source_clear(Source *source) {
    g_clear_pointer(&source->lake, lake_free);
    g_clear_pointer(&source->store, store_free);
    g_clear_pointer(&source->budget, budget_free);
    g_clear_pointer(&source->partitioning, partitioning_free);
}
