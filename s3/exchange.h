/* One HTTP request and its reply, and how they are put on a libcurl handle. */
#pragma once

#include <curl/curl.h>

#include "core/buffer.h"

typedef struct {
    const char *method;
    char *url;
    struct curl_slist *headers;
    const char *ca_bundle; /* NULL for the system's */
    long stall_seconds;    /* how long nothing may move */

    /* A PUT or POST sends one of these, or nothing. */
    GString *text;
    Buffer *content;
    /* If set, takes the body of a successful reply, which may not be longer. */
    Buffer *sink;

    unsigned requests; /* of all attempts, with those that libcurl repeats by itself */
    uint64_t sent, received;
    CURLcode result;
    char result_text[CURL_ERROR_SIZE];
    GError *local_failure; /* the body could not be read or kept; trying again will not help */
    long status;
    GPtrArray *reply_headers; /* "name: value", names in lower case */
    GString *reply;
} Exchange;

/* Forgets the last reply, and sets up a fresh or reset handle for an attempt. */
void exchange_attach(Exchange *exchange, CURL *handle);
void exchange_clear(Exchange *exchange);

/* The value of a reply header, or NULL. */
const char *exchange_header(const Exchange *exchange, const char *name);
