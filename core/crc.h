/* CRC32C, the checksum of uploads, downloads and the journal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `crc` is that of the bytes before, or 0. */
uint32_t crc32c_extend(uint32_t crc, const void *bytes, size_t length);
/* What a piece adds to the CRC of a whole in which `following` bytes come after it. The shares of
 * all pieces are joined by XOR, in any order. */
uint32_t crc32c_share(uint32_t crc, uint64_t following);
