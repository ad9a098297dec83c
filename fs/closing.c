#include "fs/closing.h"

#include "core/sync.h"

typedef enum {
    STAKE_NONE,     /* the changes are somebody else's, or there are none */
    STAKE_WROTE,    /* it has bytes among them */
    STAKE_UNCLAIMED /* the file was only created or truncated, by whom is not known */
} Stake;

static Stake stake_locked(const File *file, const Caller *caller) {
    if (!file->delivery)
        return STAKE_NONE;
    for (unsigned i = 0; i < file->writers->len; i++) {
        uint64_t writer = g_array_index(file->writers, uint64_t, i);
        if (writer == caller->owner || writer == 0)
            return STAKE_WROTE;
    }
    return file->writers->len == 0 ? STAKE_UNCLAIMED : STAKE_NONE;
}

static Stake stake_of(File *file, const Caller *caller) {
    LOCKED(&file->lock);
    return stake_locked(file, caller);
}

/* A log that others have open must outlive one of its writers. That one's bytes can be taken back
 * only if nobody else's lie among them. */
static bool drop_killed_writer_locked(File *file, GError **error) {
    if (!file->appends || file->descriptors == 1)
        file_abandon_locked(file, "its writer was killed");
    else if (file->writers->len == 1)
        file_revert_locked(file);
    return error_set(error, ECANCELED, "its writer was killed");
}

bool file_flush(File *file, const Caller *caller, pid_t opener, uint64_t inode, GError **error) {
    if (file->sealed)
        return true;
    Stake stake = stake_of(file, caller);
    bool killed = stake != STAKE_NONE && caller_was_killed(caller);
    /* Shells, dd and touch close a copy of the descriptor before they write. */
    bool last = stake == STAKE_UNCLAIMED && !killed && !file->staged_by &&
                caller_closes_last(caller->pid, opener, inode);

    LOCKED(&file->lock);
    stake = stake_locked(file, caller);
    if (killed && stake == STAKE_WROTE)
        return drop_killed_writer_locked(file, error);
    /* Under dash, a clean close by the shell follows that of the child which was to write. */
    file->orphaned |= killed && stake == STAKE_UNCLAIMED;
    if (stake == STAKE_WROTE || (stake == STAKE_UNCLAIMED && last))
        return file_commit_locked(file, error);
    return file_is_sound_locked(file, error);
}
