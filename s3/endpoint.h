/* Where a bucket's requests go. */
#pragma once

#include "core/error.h"

/* With no `host`, it is AWS itself. */
typedef struct {
    char *scheme;
    char *host;      /* with its port, unless that is the scheme's own */
    char *base_path; /* with no closing slash */
} Endpoint;

/* `url` may be NULL for AWS. */
bool endpoint_init(Endpoint *endpoint, const char *url, GError **error);
void endpoint_clear(Endpoint *endpoint);
/* Its own, or else that of an AWS service in a region. */
char *endpoint_host(const Endpoint *endpoint, const char *service, const char *region);

/* Gives the host and the encoded path of a request. `bucket` and `key` may be empty. */
void endpoint_address(const Endpoint *endpoint, const char *region, const char *bucket,
                      const char *key, char **host, char **path);

/* Both kinds of name become part of a host name, so nothing else may pass as one. */
bool region_is_valid(const char *region);
bool bucket_is_valid(const char *bucket);
