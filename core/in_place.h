/* The part of the store contract for a server's own filesystem, whose files are changed where they
 * lie instead of being put whole. A `path` is a key without a folder's closing slash. */
#pragma once

#include <sys/statvfs.h>

#include "core/store.h"

#define SAME_SIZE UINT64_MAX
#define SAME_MODE UINT32_MAX

typedef struct {
    uint64_t size;
    uint32_t mode;
    int64_t atime, mtime; /* NO_TIME leaves one as it is */
} Alteration;

#define NO_ALTERATION ((Alteration){SAME_SIZE, SAME_MODE, NO_TIME, NO_TIME})

/* A file that is open for writing. Used by one thread at a time. A write may fail after it has
 * returned; every later call then gives that error. */
typedef struct {
    Store *store;
} Editor;

typedef enum {
    SETTLE_WRITES, /* the server has taken them */
    SETTLE_DISK,   /* and has them on its disk, if it can be asked to */
    SETTLE_CLOSE,  /* and has closed the file; using it again reopens it */
} Settling;

struct InPlaceOps {
    /* Gives the file as it is now, which stays open while that object lives. Reads of it give its
     * bytes even if the file is renamed or appended to. One of up to `whole_up_to` bytes is read at
     * once. */
    Object *(*open)(Store *store, const Object *listed, uint64_t whole_up_to, GError **error);
    /* Gives an opened file with what was appended since. Any other change is ESTALE. */
    Object *(*follow)(Store *store, const Object *opened, GError **error);
    /* Whether reading or renaming a file is sure to leave it as it is. Only then may one be opened
     * that nobody asked for. */
    bool (*has_plain_files)(Store *store);

    Object *(*alter)(Store *store, const Object *subject, const Alteration *change, GError **error);
    Object *(*make_link)(Store *store, const char *path, const char *target, GError **error);
    /* A target below the store's root is given relative to the link. */
    char *(*read_link)(Store *store, const char *path, GError **error);
    /* Leaves `space` as it is if the server does not tell. */
    bool (*measure)(Store *store, struct statvfs *space, GError **error);

    /* `flags` are open(2)'s. With O_TRUNC the old file stays until the first editor_settle, where
     * the server allows that. Sets `state` to the file as its writer sees it. */
    Editor *(*edit)(Store *store, const char *path, int flags, uint32_t mode, Object **state,
                    GError **error);
    /* Lets it also serve a descriptor with these flags. */
    bool (*editor_widen)(Editor *editor, int flags, GError **error);
    bool (*editor_write)(Editor *editor, uint64_t offset, const void *data, size_t length,
                         GError **error);
    /* Shortens `length` at the end of the file. */
    bool (*editor_read)(Editor *editor, uint64_t offset, void *out, size_t *length, GError **error);
    Object *(*editor_alter)(Editor *editor, const Alteration *change, GError **error);
    /* Whether the old file is still in its place. */
    bool (*editor_replaces)(const Editor *editor);
    /* Waits for the writes, but leaves an old file in its place. */
    bool (*editor_drain)(Editor *editor, GError **error);
    Object *(*editor_settle)(Editor *editor, Settling how, GError **error);
    /* Tells a settled editor that its file was renamed or, with NULL, removed. */
    void (*editor_moved)(Editor *editor, const char *path);
    void (*editor_free)(Editor *editor);
};

/* As InPlaceOps.open, for any store. */
static inline Object *store_open(Store *store, Object *listed, uint64_t whole_up_to,
                                 GError **error) {
    return store->in_place ? store->in_place->open(store, listed, whole_up_to, error)
                           : object_ref(listed);
}
