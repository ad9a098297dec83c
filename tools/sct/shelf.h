/* A folder to read or write whole files in: one in a mount or on a disk, through ordinary file
 * calls, or one in a bucket. Safe from any thread. */
#pragma once

#include "core/lake.h"

typedef struct {
    char *path; /* with a closing slash; NULL in a bucket */
    bool in_mount;
    Lake *lake; /* these two are for a bucket */
    char *prefix;

    /* Each is NULL if it is not known. */
    char *url; /* in S3, with a closing slash */
    char *region, *partition;
} Shelf;

/* The folder need not exist yet. */
Shelf *shelf_at_path(const char *path);
Shelf *shelf_in_lake(Lake *lake);
Shelf *shelf_below(const Shelf *shelf, const char *folder);
void shelf_free(Shelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelf, shelf_free)

/* Gets each file and some folders, by their keys below the shelf; with a `failure`, one that cannot
 * be looked at. It is called on this thread. */
typedef void (*ShelfVisitor)(void *data, const Object *item, const GError *failure);
bool shelf_walk(const Shelf *shelf, ShelfVisitor visit, void *data, GError **error);
/* Ends in a zero byte. A file of more than `most` bytes is EFBIG. */
char *shelf_read(const Shelf *shelf, const Object *file, uint64_t most, GError **error);

/* Makes the folder, and gives the files that are directly in it, by name. */
GHashTable *shelf_prepare(const Shelf *shelf, GError **error);
/* At that very name, never in a partition. `present` is the file that is there, or NULL; it is left
 * alone if it has these bytes. */
bool shelf_write(const Shelf *shelf, const char *name, const char *text, const Object *present,
                 GError **error);
/* Waits for what a mount writes behind. */
bool shelf_sync(const Shelf *shelf, GError **error);
