#include "sftp/creation.h"

#include <fcntl.h>

#include "sftp/fetch.h"
#include "sftp/look.h"

typedef struct {
    Creation *result;
    SftpStore *store;
    Connection *connection;
    const char *key;
    int flags;
    uint32_t mode;
} Opening;

/* Gateways refuse to open for both, and most who ask for both never read. */
static Remote *open_key(const Opening *opening, const char *key, uint32_t how, GError **error) {
    g_autofree char *path = sftp_path(opening->store, key);
    const Attributes initial = {HAS_MODE, .mode = opening->mode | OWNER_ACCESS};
    for (uint32_t *flags = &opening->result->flags;; *flags &= ~(uint32_t)FXF_READ) {
        g_autoptr(GError) failure = NULL;
        Remote *file = remote_open_file(opening->store->pool, opening->connection, path,
                                        *flags | how, how & FXF_CREAT ? &initial : NULL, &failure);
        int code = error_code(failure);
        if (file || !(*flags & FXF_READ) || (code != EACCES && code != EOPNOTSUPP)) {
            if (!file)
                error_copy(error, failure);
            return file;
        }
    }
}

static bool take(const Opening *opening, Remote *file, Attributes attributes, bool emptied) {
    if (!file)
        return false;
    remote_rest(file);
    if (emptied) {
        attributes.size = 0;
        attributes.mtime = (uint32_t)(time_now() / NANOS_PER_SECOND);
    }
    opening->result->file = file;
    opening->result->attributes = attributes;
    return true;
}

static bool create(const Opening *opening, uint32_t how, GError **error) {
    Remote *file = open_key(opening, opening->key, FXF_CREAT | how, error);
    opening->result->is_new = file != NULL;
    return take(opening, file, (Attributes){HAS_MODE, .mode = opening->mode}, true);
}

/* Truncating would lose the old bytes before the new ones are there. So they go to a new file that
 * takes its place later, provided that this is one step and leaves owner and mode as they are. */
static bool open_stand_in(const Opening *opening, const Attributes *old) {
    if (!connection_offers(opening->connection, POSIX_RENAME) || !S_ISREG(old->mode) ||
        !(old->has & HAS_OWNER) || (old->mode & OWNER_ACCESS) != OWNER_ACCESS || old->size == 0)
        return false;
    g_autofree char *key = sftp_spare_key(opening->store, opening->key);
    Opening private = *opening;
    private.mode = 0;
    Remote *file = open_key(&private, key, FXF_CREAT | FXF_EXCL, NULL);
    if (!file)
        return false;
    Call *change = remote_call(file, FXP_FSETSTAT, FXP_STATUS);
    call_add_attributes(change, &(Attributes){HAS_MODE, .mode = old->mode & ALLPERMS});
    g_autoptr(Future) changed = remote_send(file, change);
    g_autoptr(Future) stat = remote_send(file, remote_call(file, FXP_FSTAT, FXP_ATTRS));
    Attributes made;
    if (future_wait(changed, NULL) && file_attributes(file, stat, NULL, &made, NULL) &&
        (made.has & HAS_OWNER) && made.uid == old->uid && made.gid == old->gid) {
        opening->result->stand_in = g_steal_pointer(&key);
        return take(opening, file, *old, true);
    }
    remote_unref(file);
    opening->store->store.ops->remove(&opening->store->store, key, NULL, NULL);
    return false;
}

static bool open_once(const Opening *opening, bool repeated, GError **error) {
    int flags = opening->flags;
    g_autoptr(GError) failure = NULL;
    if ((flags & O_CREAT) && create(opening, FXF_EXCL, &failure))
        return true;
    int code = error_code(failure);
    if (failure && code != REFUSED && code != EEXIST && code != EOPNOTSUPP && code != EACCES)
        return error_copy(error, failure);

    g_clear_error(&failure);
    g_autoptr(Future) looked =
        look_start(opening->store, opening->connection, FXP_LSTAT, opening->key);
    const Reply *old = future_get(looked, &failure);
    /* Not every server can create exclusively. */
    if (error_code(failure) == ENOENT && (flags & O_CREAT))
        return create(opening, FXF_TRUNC, error);
    if (!old)
        return error_copy(error, failure);
    if ((flags & O_EXCL) && !(repeated && old->attributes.size == 0))
        return error_set(error, EEXIST, "another writer has created it");
    if (S_ISDIR(old->attributes.mode))
        return error_set(error, EISDIR, "it is a folder");
    if (S_ISLNK(old->attributes.mode))
        return error_set(error, ESTALE, "it is a link by now");
    if (!(flags & O_TRUNC) && !(old->attributes.has & HAS_SIZE))
        return error_set(error, EOPNOTSUPP,
                         "the server does not tell its size, so it can only be replaced");
    if ((flags & O_TRUNC) && open_stand_in(opening, &old->attributes))
        return true;
    uint32_t how = flags & O_TRUNC ? FXF_CREAT | FXF_TRUNC : 0;
    Opening again = *opening;
    again.mode = old->attributes.has & HAS_MODE ? old->attributes.mode & ALLPERMS : 0644;
    return take(opening, open_key(&again, opening->key, how, error), old->attributes, how != 0);
}

bool creation_open(Creation *creation, SftpStore *store, const char *key, int flags, uint32_t mode,
                   GError **error) {
    *creation = (Creation){.flags = FXF_WRITE | ((flags & O_ACCMODE) == O_RDWR ? FXF_READ : 0) |
                                    (flags & O_APPEND ? FXF_APPEND : 0)};
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error))
        if (open_once(&(Opening){creation, store, attempt.connection, key, flags, mode & ALLPERMS},
                      attempt.repeated, &attempt.failure))
            return true;
    return false;
}
