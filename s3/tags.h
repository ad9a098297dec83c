/* An object's tags, as an array of names and values in turn. */
#pragma once

#include "s3/bucket.h"

#define MOST_TAGS 10

/* Makes a call about an object one about its tags. */
S3Call *s3_tags_call(S3Call *call);
/* Those in a reply, but for the one named `apart`, which goes to `value`. */
GPtrArray *s3_tags_parse(const S3Call *call, const char *apart, char **value, GError **error);
bool s3_tags_put(const S3Store *store, const char *key, const GPtrArray *tags, GError **error);
