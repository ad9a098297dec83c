/* Writing objects: in one PUT, or as a multipart upload. Every body carries its CRC32C. */
#pragma once

#include "s3/bucket.h"

Object *s3_put(Store *store, const Target *target, Buffer *content, GError **error);

Upload *s3_upload_new(Store *store, const Target *target, bool copies, GError **error);
Future *s3_upload_send(Upload *upload, Part part, Buffer *content);
Future *s3_upload_copy(Upload *upload, Part part, const Object *source);
Object *s3_upload_commit(Upload *upload, unsigned parts, uint64_t size, GError **error);
void s3_upload_free(Upload *upload);
