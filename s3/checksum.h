/* The checksums that guard bodies on their way to and from the server. */
#pragma once

#include "s3/client.h"

/* A multipart object has the checksum of its bytes, and not one of its parts' checksums. */
#define WHOLE_CHECKSUM_HEADER "x-amz-checksum-type: FULL_OBJECT"

/* As S3 writes it. */
char *s3_crc_text(uint32_t crc);
void s3_add_crc(S3Call *call, uint32_t crc);
/* Of the call's text or content. */
bool s3_add_md5(S3Call *call, GError **error);

/* Whether the reply has WHOLE_CHECKSUM_HEADER. */
bool s3_checksum_is_whole(const Exchange *exchange);
/* The CRC32C of all of the object's bytes, if the reply has it. */
bool s3_stored_crc(const Exchange *exchange, uint32_t *crc);
/* False only if the reply has a whole object, and a CRC32C that does not fit it. */
bool s3_download_is_sound(const Exchange *exchange);
