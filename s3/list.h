/* Listing. A prefix with many pages is cut into ranges of keys that are listed at once. */
#pragma once

#include "s3/bucket.h"

bool s3_list(Store *store, Listing *listing, GError **error);
/* Asks for one key below the store's root, without waiting through an outage. */
bool s3_list_probe(const S3Store *store, GError **error);
