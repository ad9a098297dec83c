/* A stream of bytes, and the layers that turn a stored file into text. */
#pragma once

#include <sys/types.h>

#include "core/transfer.h"

typedef struct Input Input;
struct Input {
    /* Gives at least one byte, or 0 at the end, or -1. A fault in the bytes is EBADMSG. */
    ssize_t (*read)(Input *input, char *out, size_t room, GError **error);
    void (*free)(Input *input);
};

static inline void input_free(Input *input) {
    input->free(input);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

Input *input_from_store(const Transfers *transfers, Object *object);
/* For an input from a store: EIO if the bytes so far were damaged on their way. */
bool input_check_rest(Input *input, GError **error);
/* These take over `inner`. */
Input *input_gunzip(Input *inner);
Input *input_unzstd(Input *inner);
Input *input_recode(Input *inner, const char *encoding);

bool encoding_is_known(const char *encoding);
