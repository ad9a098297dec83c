/* What is known about one version of a stored file, and helpers for its key.
 *
 * A key is a path below the store's root with no leading slash. A folder's key ends in a slash,
 * except the root's, which is empty. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "core/error.h"

#define NANOS_PER_SECOND INT64_C(1000000000)
#define NO_TIME INT64_MIN
/* For what hourfs keeps for itself. Query engines skip a name that starts so. */
#define BOOKKEEPING_FOLDER "_hourfs/"

/* Reference counted, and never changed once it is shared. Times are in nanoseconds since 1970. */
typedef struct {
    char *key;
    char *version; /* opaque; changes whenever the bytes do */
    uint64_t size;
    int64_t modified; /* by the store's clock */
    uint32_t mode;    /* type and permissions as in st_mode, or 0 where the store has none */

    bool is_linked; /* a local listing has followed a link to it */

    /* Listings leave out everything below; a stat or a write fills it in. */
    bool described;
    int64_t given_mtime; /* as the writer set it, or NO_TIME */
    char *given_name;    /* the name it was written as, if it had to land under another */
    char **properties;   /* whatever else the store keeps with it, in the store's own terms */

    /* What keeps a file open on its server, from InPlaceOps.open; or the Buffer of fetch_whole. A
     * copy has none. */
    void *opened;
    GDestroyNotify close;
    bool is_read; /* whole, when it was opened */
} Object;

/* Takes over `key`. */
Object *object_new(char *key, const char *version, uint64_t size, int64_t modified);
/* A copy that may be changed until it is shared. */
Object *object_copy(const Object *object);
Object *object_ref(Object *object);
void object_unref(Object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_unref)

/* Replaces the reference in `slot`. Either side may be NULL. */
void object_assign(Object **slot, Object *object);
/* Whether both are the same version of the same key. */
bool object_same(const Object *a, const Object *b);

static inline int64_t object_mtime(const Object *object) {
    return object->given_mtime != NO_TIME ? object->given_mtime : object->modified;
}

static inline int64_t time_now(void) {
    return g_get_real_time() * 1000;
}

/* Clamps to the years 1678 to 2261, which is what fits. */
int64_t time_from_timespec(struct timespec time);
struct timespec time_to_timespec(int64_t time);

bool key_is_folder(const char *key);
/* Whether `other` is this key or, if this is a folder's, lies below it. */
bool key_covers(const char *key, const char *other);
/* The last segment, with its slash if it is a folder's. */
const char *key_name(const char *key);
char *key_parent(const char *key);
/* Everything up to the last slash: a folder itself, or the one that a file is in. */
char *key_folder(const char *key);
/* Whether the first `length` bytes of `name` can be a file name. */
bool key_segment_is_usable(const char *name, size_t length);
/* Whether its name is hidden, or one that programs give a file while they write it. */
bool key_is_temporary(const char *key);
/* Stable across runs and hosts. */
uint64_t key_hash(const char *key);
