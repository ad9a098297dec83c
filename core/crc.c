#include "core/crc.h"

#include <isa-l/crc.h>

/* Polynomials are reflected: the top bit stands for 1. */
#define CASTAGNOLI 0x82F63B78U
#define ONE 0x80000000U

uint32_t crc32c_extend(uint32_t crc, const void *bytes, size_t length) {
    return ~crc32_iscsi((unsigned char *)bytes, (int)length, ~crc);
}

static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a; a <<= 1, b = (b >> 1) ^ (b & 1 ? CASTAGNOLI : 0))
        product ^= a & ONE ? b : 0;
    return product;
}

uint32_t crc32c_share(uint32_t crc, uint64_t following) {
    for (uint32_t power = ONE >> 8; following; following >>= 1, power = multiply(power, power))
        if (following & 1)
            crc = multiply(crc, power);
    return crc;
}
