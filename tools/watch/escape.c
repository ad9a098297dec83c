/* Not by cJSON, which needs a tree and a copy for each value and cannot hold a zero byte. */
#include "tools/watch/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(value) (UINT64_MAX / 255 * (value))

static uint64_t bytes_below(uint64_t word, unsigned limit) {
    return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

static bool is_plain_word(uint64_t word) {
    return !(bytes_below(word, ' ') | bytes_below(word ^ EACH_BYTE('"'), 1) |
             bytes_below(word ^ EACH_BYTE('\\'), 1));
}

static char *escape_byte(char *out, unsigned char byte) {
    *out++ = '\\';
    const char *pair = byte ? strchr("\"\"\\\\\nn\rr\tt", byte) : NULL;
    if (pair) {
        *out = pair[1];
        return out + 1;
    }
    const char code[] = {'u', '0', '0', (char)('0' + byte / 16), "0123456789abcdef"[byte % 16]};
    return mempcpy(out, code, sizeof code);
}

char *escape_json(char *out, const char *text, size_t length) {
    const char *end = text + length;
    *out++ = '"';
    for (uint64_t word; end - text >= 8 && is_plain_word(*(uint64_t *)memcpy(&word, text, 8));
         text += 8)
        out = mempcpy(out, &word, 8);
    for (; text < end; text++)
        if ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\')
            *out++ = *text;
        else
            out = escape_byte(out, (unsigned char)*text);
    *out = '"';
    return out + 1;
}

char *escape_copy(char *out, const char *text, size_t length) {
    for (const char *end = text + length; text < end; text++)
        if (*text != '\\' && *text != '\t' && *text != '\n' && *text != '\r')
            *out++ = *text;
        else
            out = escape_byte(out, (unsigned char)*text);
    return out;
}
