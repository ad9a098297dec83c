/* A file that is being written. It is in one of three states: it has unstored changes (a delivery),
 * it waits in the journal (an entry), or it is the same as an object (its base). Each commit
 * makes a whole new version, and writing can go on after it.
 *
 * Reference counted and safe from any thread. Calls block while the store works. */
#pragma once

#include "core/journal.h"
#include "core/reader.h"
#include "fs/caller.h"
#include "fs/pending.h"

typedef struct {
    Place place;
    Object *base; /* described; NULL to start empty */
    bool changed; /* it is to be stored even if nothing is written */
    bool appends;
    bool keep_sent;  /* its writer may read it or go back in it */
    bool scratch;    /* made as mkstemp does, perhaps for somebody else to open and fill */
    pid_t staged_by; /* see below */
} FileStart;

struct File {
    Fs *fs;
    int64_t opened_at;
    char *pending_path; /* belongs to the pending table */

    /* These can be read without the lock. */
    _Atomic uint64_t size;
    _Atomic int64_t mtime;
    atomic_bool lands;
    atomic_bool untouched_scratch;

    /* The rsync whose temporary file this is, or 0. Such a file is stored only when it is renamed.
     */
    _Atomic pid_t staged_by;

    /* A sealed entry can be read while its upload holds the other lock. */
    pthread_mutex_t sealed_lock;
    const JournalEntry *_Atomic sealed;

    pthread_mutex_t lock;
    Place place;          /* has no path once the file is removed */
    unsigned descriptors; /* that write */
    int64_t given_mtime;
    bool appends, keep_sent;
    GError *failure; /* final: every later call gives it */

    Delivery *delivery;
    GArray *writers; /* the Caller.owner of each process with bytes in the delivery */
    bool written;    /* ever */
    bool orphaned;   /* a process that had it open was killed before anything was written */
    Place guess;     /* where a staged file streams to */
    bool guessed, wants_sync;

    JournalEntry *entry; /* sealed unless there is a delivery */
    Buffer *entry_bytes;

    Object *base;
    Reader *base_reader;
};

/* Not yet in the pending table. */
File *file_new(Fs *fs, const FileStart *start, GError **error);
File *file_new_journalled(Fs *fs, JournalEntry *entry);
File *file_ref(File *file);
void file_unref(File *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(File, file_unref)

/* `offset` may be AT_END. */
bool file_write(File *file, const Caller *caller, uint64_t offset, const void *data, size_t length,
                GError **error);
/* Shortens `length` at the end of the file. */
bool file_read(File *file, uint64_t offset, void *out, size_t *length, GError **error);
bool file_resize(File *file, uint64_t size, GError **error);
/* NO_TIME means now. */
bool file_set_mtime(File *file, int64_t mtime, GError **error);
/* The key that it has or is expected to get; NULL if it was removed. */
char *file_key(File *file);

/* Stores the changes, or puts them in the journal. */
bool file_commit(File *file, GError **error);
/* Stores what it has in the journal, if anything. */
bool file_settle(File *file, GError **error);
/* Both of those. */
bool file_sync(File *file, GError **error);
/* Drops the changes that are not committed, and fails every later call. */
void file_abandon(File *file, const char *reason);
/* The same, but it counts as a failure to store the file. */
void file_fail(File *file, const GError *cause);
/* As file_fail at the end of the mount, if it has changes. */
void file_cut_off(File *file);

/* A file is in the pending table while it has descriptors that write, or anything to store. */
void file_publish(File *file); /* enters it, with one descriptor */
bool file_join(File *file);    /* adds one, unless the last has gone */
void file_leave(File *file);   /* after the last, what is still uncommitted is committed */

/* For the files of this folder that extend File. */
bool file_is_sound_locked(const File *file, GError **error);
bool file_commit_locked(File *file, GError **error);
bool file_settle_locked(File *file, GError **error);
void file_remove_entry_locked(File *file);
/* Goes back to what was last committed. */
void file_revert_locked(File *file);
void file_abandon_locked(File *file, const char *reason);
void file_adopt_locked(File *file, Object *object, bool stored);
/* The object that removing or renaming the file would be about, or NULL. */
const Object *file_stored_object_locked(const File *file);
/* Takes it out of the pending table if it has no more business there. */
void file_retire_locked(File *file);
void file_set_place_locked(File *file, const Place *place);
/* Makes `cause`, which it takes over, the file's final failure. */
bool file_fail_locked(File *file, GError *cause, GError **error);
