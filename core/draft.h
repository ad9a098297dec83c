/* The next version of a file, on its way to a store. Writes may come at any offset. Once the draft
 * streams, each part is sent as soon as it is fully written, and its memory is given back.
 * Nothing shows in the store before the commit. Used by one thread at a time. */
#pragma once

#include "core/transfer.h"

typedef struct Draft Draft;

/* The most that a streaming draft holds locally. Past it, parts are sent though they have holes. */
#define DRAFT_HOLD_BYTES GIB

/* Starts with the bytes of `base`, which may be NULL, and collects writes in `bytes`. The first
 * part stays held after it is sent, so that a header can be patched; with `keep_sent` all do. */
Draft *draft_new(const Transfers *transfers, Object *base, Buffer *bytes, bool keep_sent,
                 GError **error);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

uint64_t draft_size(const Draft *draft);
/* These three fail with ESPIPE where they need bytes that were sent and not kept. */
bool draft_write(Draft *draft, uint64_t offset, const void *data, size_t length, GError **error);
bool draft_read(Draft *draft, uint64_t offset, void *out, size_t length, GError **error);
bool draft_resize(Draft *draft, uint64_t size, GError **error);
/* Copies the base in, so that the draft's buffer alone holds the file. */
bool draft_detach_from_base(Draft *draft, GError **error);

/* Whether it is too large for one request, and is not streaming yet. */
bool draft_needs_stream(const Draft *draft);
bool draft_is_streaming(const Draft *draft);
/* `twin`, here and below, may be NULL. If the draft ends with the very bytes of that object, the
 * commit stores nothing and returns the twin. */
bool draft_stream_to(Draft *draft, const Target *target, Object *twin, GError **error);
/* Aborts the upload. Returns whether the draft still has all its bytes to send elsewhere. */
bool draft_stop_streaming(Draft *draft);

Object *draft_commit_stream(Draft *draft, GError **error);
Object *draft_commit_whole(Draft *draft, const Target *target, Object *twin, GError **error);
