/* What a name in the mount stands for. Safe from any thread; may wait for a listing. */
#pragma once

#include "core/delivery.h"
#include "fs/state.h"

typedef enum {
    KIND_NOTHING,
    KIND_FOLDER,
    KIND_NOW,     /* the .now link */
    KIND_OBJECT,  /* stored at this very path */
    KIND_LANDING, /* a short name */
    KIND_FILE,    /* being written */
    KIND_EDIT,    /* being written in place */
    KIND_LINK,
} Kind;

typedef struct {
    Kind kind;
    Lens lens;       /* of the folder itself, or of the one that it is in */
    char *path;      /* a folder's key, or the folder's key and the name */
    char *hour_path; /* for a folder under .by-hour: where in that tree of `path` it is */
    bool helper;     /* one of the unlisted names */
    Object *object;
    File *file;
    Edit *edit;
    Fs *source; /* whose top folder it is, in a bridge */
} Entry;

void entry_assign(Entry *entry, const Entry *other);
/* For one whose path starts with `from`, which was renamed. */
void entry_move(Entry *entry, const char *from, const char *to);
void entry_clear(Entry *entry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Entry, entry_clear)

/* Finding nothing is no error. `entry` must be zeroed. */
bool resolve(Fs *fs, const Entry *folder, const char *name, Entry *entry, GError **error);
/* Fails for a name that had to be free, and was when the kernel looked it up. */
bool resolve_just_taken(GError **error);

/* The partition that a file opened at `time` lands in, or NULL if it is stored as written. */
char *resolve_partition(Fs *fs, Lens lens, const char *path, int64_t time);
/* Where a file written as `path` goes: over the object at that very key if there is one, else into
 * `partition`, which may be NULL. */
bool resolve_place(Fs *fs, const char *path, const char *partition, Place *place, GError **error);

/* Where the .now link at `path` points. That folder exists from then on, if only as an empty one.
 */
char *resolve_now(Fs *fs, const char *path);
/* Waits until the store has the landings that would show at or below `path`. */
bool resolve_await_landings(Fs *fs, const char *path, GError **error);
