/* The store behind s3:// sources. */
#pragma once

#include "core/store.h"

/* A string that is NULL is found as the AWS CLI finds it, or left to the bucket. */
typedef struct {
    const char *endpoint, *region, *profile, *ca_bundle;
    bool anonymous;
    const char *sse, *sse_kms_key, *storage_class;
    unsigned concurrency;
    double retry_seconds;
    const char *state_dir; /* where uploads are noted while they are open */
} S3Options;

/* `location` is BUCKET or BUCKET/PREFIX, or empty to have every bucket as a folder. */
Store *s3_store_new(const char *location, const S3Options *options, GError **error);
