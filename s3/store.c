#include "s3/store.h"

#include "s3/download.h"
#include "s3/list.h"
#include "s3/metadata.h"
#include "s3/orphans.h"
#include "s3/upload.h"

static bool s3_check(Store *base, GError **error) {
    const S3Store *store = (S3Store *)base;
    g_autoptr(GError) failure = NULL;
    if (s3_list_probe(store, &failure))
        return true;
    const Endpoint *endpoint = s3_client_endpoint(store->client);
    bool needs_keys = error_code(failure) == EACCES && s3_client_is_anonymous(store->client);
    return error_set(error, error_code(failure), "cannot list s3://%s at %s: %s%s", store->root,
                     endpoint->host ? endpoint->host : "AWS", failure->message,
                     needs_keys ? ". No credentials were sent: set AWS_ACCESS_KEY_ID and "
                                  "AWS_SECRET_ACCESS_KEY, or use --profile"
                                : "");
}

static bool s3_check_key(Store *store, const char *key, GError **error) {
    g_autofree char *inner = NULL;
    g_autofree char *bucket = s3_store_split((S3Store *)store, key, &inner);
    if (!*inner || !bucket_is_valid(bucket))
        return error_set(error, EPERM,
                         "only buckets are at the top of s3://, and hourfs neither "
                         "makes nor removes them");
    if (strlen(inner) > LONGEST_KEY)
        return error_set(error, ENAMETOOLONG, "its key would have %zu bytes, and S3 allows %d",
                         strlen(inner), LONGEST_KEY);
    return g_utf8_validate(inner, -1, NULL) ||
           error_set(error, EILSEQ, "S3 takes only names in UTF-8");
}

static char *s3_url(Store *store, const char *key) {
    return g_strconcat("s3://", ((S3Store *)store)->root, key, NULL);
}

static char *s3_region(Store *base, const char *key) {
    const S3Store *store = (S3Store *)base;
    g_autofree char *inner = NULL, *bucket = s3_store_split(store, key, &inner);
    FolderState state;
    /* Among all buckets, this one may not have been asked anything yet. */
    bool is_known = *store->root || (*bucket && store_probe_folder(base, key, &state, NULL));
    return is_known ? s3_client_region(store->client, bucket) : NULL;
}

static bool s3_lists_flat(Store *store, const char *folder) {
    return *((S3Store *)store)->root || *folder;
}

static bool s3_remove(Store *store, const char *key, const char *version, GError **error) {
    g_autoptr(Object) present = NULL;
    /* Asked first as well, because most stores ignore a condition on DELETE. */
    if (!s3_check_key(store, key, error) || (version && !store_stat(store, key, &present, error)))
        return false;
    if (version && !present)
        return true;
    if (version && !g_str_equal(present->version, version))
        return error_set(error, ESTALE, "another writer has changed '%s'", key);
    S3Call *call = s3_store_call((S3Store *)store, "DELETE", key);
    if (version)
        s3_call_header(call, "if-match: \"%s\"", version);
    g_autoptr(Future) removed = s3_call_start(call);
    g_autoptr(GError) failure = NULL;
    return future_wait(removed, &failure) || error_code(failure) == ENOENT ||
           error_copy(error, failure);
}

static void s3_free(Store *base) {
    S3Store *store = (S3Store *)base;
    s3_client_free(store->client);
    g_strfreev(store->write_headers);
    g_free(store->state_dir);
    g_free(store->root);
    g_free(store);
}

static const StoreOps s3_ops = {
    .check = s3_check,
    .check_key = s3_check_key,
    .url = s3_url,
    .region = s3_region,
    .lists_flat = s3_lists_flat,
    .stat = s3_stat,
    .list = s3_list,
    .read = s3_read,
    .checksum = s3_checksum,
    .put = s3_put,
    .upload_new = s3_upload_new,
    .upload_send = s3_upload_send,
    .upload_copy = s3_upload_copy,
    .upload_commit = s3_upload_commit,
    .upload_free = s3_upload_free,
    .set_mtime = s3_set_mtime,
    .remove = s3_remove,
    .tidy = s3_abort_orphans,
    .free = s3_free,
};

static char **write_headers(const S3Options *options) {
    const char *sse = options->sse ? options->sse : options->sse_kms_key ? "aws:kms" : NULL;
    const char *const headers[][2] = {
        {"x-amz-server-side-encryption: ", sse},
        {"x-amz-server-side-encryption-aws-kms-key-id: ", options->sse_kms_key},
        {"x-amz-storage-class: ", options->storage_class},
    };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        g_autofree char *header = g_strconcat(headers[i][0], headers[i][1], NULL);
        if (headers[i][1])
            g_strv_builder_add(builder, header);
    }
    return g_strv_builder_end(builder);
}

Store *s3_store_new(const char *location, const S3Options *options, GError **error) {
    g_autofree char *bucket = g_strndup(location, strcspn(location, "/"));
    if (*location && !bucket_is_valid(bucket)) {
        error_set(error, EINVAL, "'%s' is not a bucket name; write s3://BUCKET[/PREFIX]", bucket);
        return NULL;
    }
    if (g_str_has_suffix(bucket, "--x-s3")) {
        error_set(error, ENOTSUP, "'%s' is a directory bucket, which hourfs cannot use", bucket);
        return NULL;
    }
    if (!g_utf8_validate(location, -1, NULL)) {
        error_set(error, EINVAL, "the prefix is not UTF-8");
        return NULL;
    }
    S3Client *client = s3_client_new(options, error);
    if (!client)
        return NULL;
    const Endpoint *endpoint = s3_client_endpoint(client);
    char *root = g_strconcat(location, key_is_folder(location) ? "" : "/", NULL);
    S3Store *store = g_new(S3Store, 1);
    *store = (S3Store){
        .store = {.ops = &s3_ops,
                  .traffic = s3_client_traffic(client),
                  .identity =
                      g_strconcat("s3://", root, " at ", endpoint->host ? endpoint->host : "AWS",
                                  endpoint->base_path, NULL)},
        .client = client,
        .root = root,
        .concurrency = options->concurrency,
        .write_headers = write_headers(options),
        .state_dir = g_build_filename(options->state_dir, "uploads", NULL),
    };
    return &store->store;
}
