/* A file that is being written in place, shared by all who have it open. Reference counted and safe
 * from any thread. Calls block while the store works. */
#pragma once

#include "core/in_place.h"
#include "core/meter.h"
#include "fs/caller.h"
#include "fs/state.h"

struct Edit {
    Fs *fs;

    /* These can be read without the lock. */
    _Atomic uint64_t size;
    _Atomic int64_t mtime;
    _Atomic uint32_t mode;
    atomic_bool closed; /* by all its writers as far as is known, so the store has the truth */

    pthread_mutex_t lock;
    char *path;     /* NULL once it is removed */
    Editor *editor; /* NULL once nobody has it open */
    Meter *meter;   /* from a write until it is settled */
    unsigned readers, writers;
    GHashTable *owners; /* the Caller.owner of each process with bytes that are not settled */
    GError *failure;    /* final */
    uint64_t closed_size;
    double checked_at;
};

/* `flags` are open(2)'s. Gives an edit with one more writer, for edit_leave. */
Edit *edit_open(Fs *fs, const char *path, int flags, uint32_t mode, GError **error);
/* Adds a reader, unless the store has the whole file by now. */
bool edit_join_reader(Edit *edit);
void edit_leave(Edit *edit, bool writer);
Edit *edit_ref(Edit *edit);
void edit_unref(Edit *edit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Edit, edit_unref)

/* `offset` may be AT_END. */
bool edit_write(Edit *edit, const Caller *caller, uint64_t offset, const void *data, size_t length,
                GError **error);
bool edit_read(Edit *edit, uint64_t offset, void *out, size_t *length, GError **error);
/* Sets `applies` to false, and does nothing, if the file is to be altered by its name instead. */
bool edit_alter(Edit *edit, const Alteration *change, bool *applies, GError **error);
/* As file_flush. */
bool edit_flush(Edit *edit, const Caller *caller, pid_t opener, uint64_t inode, GError **error);
/* For its readers once it is closed: the file as InPlaceOps.open gives it, and its size, looked up
 * once in so many seconds. */
Object *edit_reopen(Edit *edit, GError **error);
void edit_refresh(Edit *edit, double seconds);
bool edit_sync(Edit *edit, GError **error);
/* Fails every later call. A file that it was to replace stays. */
void edit_fail(Edit *edit, const GError *cause);
/* At the end of the mount: stores what was written, and reports it as cut off. */
void edit_cut_off(Edit *edit);

/* Before its name changes, and after. */
bool edit_settle_locked(Edit *edit, GError **error);
void edit_move_locked(Edit *edit, const char *path);
