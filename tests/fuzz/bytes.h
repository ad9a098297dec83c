/* Bytes in memory as one of watch's Inputs. */
#pragma once

#include "tools/watch/input.h"

typedef struct {
    Input input;
    const uint8_t *at;
    size_t left, step;
} Bytes;

static inline ssize_t bytes_read(Input *input, char *out, size_t room, GError **error) {
    Bytes *bytes = (Bytes *)input;
    size_t length = MIN(MIN(room, bytes->step), bytes->left);
    memcpy(out, bytes->at, length);
    bytes->at += length;
    bytes->left -= length;
    return (ssize_t)length;
}

static inline void bytes_leave(Input *input) {}

/* Each read gives at most `step` of them. */
static inline Bytes bytes_as_input(const uint8_t *at, size_t length, size_t step) {
    return (Bytes){{bytes_read, bytes_leave}, at, length, step};
}
