/* Reading objects. */
#pragma once

#include "s3/bucket.h"

Future *s3_read(Store *store, const Object *object, uint64_t offset, Buffer *into);
Future *s3_checksum(Store *store, const Object *object);
