/* The S3 store's own state, shared by the files that implement its calls. */
#pragma once

#include "s3/client.h"

#define LONGEST_KEY 1024

typedef struct {
    Store store;
    S3Client *client;
    char *root; /* "bucket/prefix/", or empty for all buckets */
    unsigned concurrency;
    char **write_headers; /* encryption and storage class */
    char *state_dir;
} S3Store;

/* A call about a key of the store. */
S3Call *s3_store_call(const S3Store *store, const char *method, const char *key);
/* Gives the key's bucket, and in `inner` the key within it. */
char *s3_store_split(const S3Store *store, const char *key, char **inner);
