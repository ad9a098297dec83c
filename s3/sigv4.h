/* AWS Signature Version 4. libcurl's own signing does not canonicalise paths and queries in the
 * versions that distributions ship, and cannot be given a corrected clock. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"

typedef struct {
    char *key_id, *secret;
    char *session_token; /* may be NULL */
    int64_t expires;     /* in Unix seconds, or 0 for never */
    const char *source;  /* for messages */
} Credentials;

typedef struct {
    const char *method;
    const char *path;   /* from sigv4_encode_path */
    const char *query;  /* from sigv4_query */
    GPtrArray *headers; /* "name: value", names in lower case; all are signed */
    const char *payload_hash;
    const char *region, *service;
    const char *timestamp; /* from sigv4_timestamp */
} SignedRequest;

char *sigv4_encode_path(const char *path);
/* The canonical query string of names and values in turn, which are not encoded yet. */
char *sigv4_query(const GPtrArray *names_and_values);
char *sigv4_timestamp(int64_t unix_seconds);
/* The value of the Authorization header. */
char *sigv4_authorize(const SignedRequest *request, const Credentials *credentials);
/* Adds the time, the token and the Authorization header to the request's headers. */
void sigv4_sign(const SignedRequest *request, const Credentials *credentials);
