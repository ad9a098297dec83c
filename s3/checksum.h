/* The checksums that guard bodies on their way to and from the server. */
#pragma once

#include "s3/client.h"

/* As S3 writes it. */
char *s3_crc32c(const Buffer *content, GError **error);
/* Of the call's text or content. */
bool s3_add_md5(S3Call *call, GError **error);
/* False only if the reply has a whole object, and a CRC32C that does not fit it. */
bool s3_download_is_sound(const Exchange *exchange);
