/* What hourfs keeps with an object, in its metadata and tags. docs/formats.md describes it. */
#pragma once

#include "s3/bucket.h"

Future *s3_stat(Store *store, const char *key);
Object *s3_set_mtime(Store *store, const Object *object, int64_t mtime, GError **error);

/* Adds the headers that describe a new object. */
void s3_describe_target(S3Call *call, const S3Store *store, const Target *target);
/* Makes the call a copy from that version of an object. */
void s3_describe_source(S3Call *call, const S3Store *store, const Object *source);
/* Sets `found` to the object at the target's key if this very write made it. For settling a write
 * whose outcome is in doubt; `impatient` if the server has just been unreachable. */
bool s3_find_own_write(const S3Store *store, const Target *target, uint64_t size, bool impatient,
                       Object **found, GError **error);
