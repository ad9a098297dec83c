#include "s3/bucket.h"

char *s3_store_split(const S3Store *store, const char *key, char **inner) {
    char *bucket = g_strconcat(store->root, key, NULL);
    char *slash = strchr(bucket, '/');
    *inner = g_strdup(slash ? slash + 1 : "");
    if (slash)
        *slash = '\0';
    return bucket;
}

S3Call *s3_store_call(const S3Store *store, const char *method, const char *key) {
    g_autofree char *inner = NULL;
    g_autofree char *bucket = s3_store_split(store, key, &inner);
    return s3_call_new(store->client, method, bucket, inner);
}
