#include "sftp/names.h"

#include "sftp/look.h"

#define LSETSTAT "lsetstat@openssh.com"

static uint32_t seconds_of(int64_t time) {
    return (uint32_t)CLAMP(time / NANOS_PER_SECOND, 0, UINT32_MAX);
}

static Call *call_on_key(const SftpStore *store, PacketType type, const char *key) {
    g_autofree char *path = sftp_path(store, key);
    return call_on_path(type, FXP_STATUS, path);
}

static bool order(Connection *connection, Call *call, GError **error) {
    g_autoptr(Future) done = connection_ask(connection, call, error);
    return done != NULL;
}

/* Sets `found` to what is at `key` after the call, whether or not that succeeded. */
static bool order_and_look(SftpStore *store, Connection *connection, Call *call, const char *key,
                           Object **found, GError **error) {
    g_autoptr(Future) done = connection_send(connection, call);
    /* Others may work on both at once. */
    if (!connection_is_openssh(connection))
        future_wait(done, NULL);
    g_autoptr(GError) failure = NULL;
    *found = look_once(store, connection, FXP_LSTAT, key, &failure);
    if (error_code(failure) == CUT)
        return error_copy(error, failure);
    return future_wait(done, error) && (*found || error_copy(error, failure));
}

static Object *make(SftpStore *store, Call *given, const char *key, uint32_t type, GError **error) {
    g_autoptr(Call) call = given;
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error)) {
        g_autoptr(Object) found = NULL;
        bool made = order_and_look(store, attempt.connection, call_ref(call), key, &found,
                                   &attempt.failure);
        bool is_there = found && (found->mode & S_IFMT) == type;
        if (is_there && (made || attempt.repeated))
            return g_steal_pointer(&found);
        /* ProFTPD tells of a link's target when it is asked about the link. */
        if (made)
            return object_from_attributes(key, &(Attributes){HAS_MODE | HAS_TIMES,
                                                             .mode = type | ACCESSPERMS,
                                                             .mtime = seconds_of(time_now())});
        if (found && error_code(attempt.failure) != CUT)
            attempt.failure->code = EEXIST;
    }
    return NULL;
}

Object *sftp_make_folder(Store *base, const char *folder, uint32_t mode, GError **error) {
    SftpStore *store = (SftpStore *)base;
    Call *call = call_on_key(store, FXP_MKDIR, folder);
    call_add_attributes(call, &(Attributes){HAS_MODE, .mode = mode});
    return make(store, call, folder, S_IFDIR, error);
}

Object *sftp_make_link(Store *base, const char *path, const char *target, GError **error) {
    SftpStore *store = (SftpStore *)base;
    g_autofree char *link = sftp_path(store, path);
    /* In OpenSSH's order, which servers follow, and not the draft's. */
    Call *call = call_on_path(FXP_SYMLINK, FXP_STATUS, target);
    call_add_text(call, link);
    return make(store, call, path, S_IFLNK, error);
}

char *sftp_read_link(Store *base, const char *path, GError **error) {
    const SftpStore *store = (SftpStore *)base;
    g_autofree char *link = sftp_path(store, path);
    g_autoptr(Future) read =
        pool_ask(store->pool, call_on_path(FXP_READLINK, FXP_NAME, link), error);
    if (!read)
        return NULL;
    const GArray *names = ((const Reply *)future_get(read, NULL))->names;
    const char *target = names->len == 1 ? g_array_index(names, Name, 0).name : "";
    if (!*target || strlen(target) >= PATH_MAX) {
        error_set(error, EPROTO, "the server gave no usable target");
        return NULL;
    }
    g_autofree char *as_folder = g_strconcat(target, "/", NULL);
    if (*target != '/' || !g_str_has_prefix(as_folder, store->root))
        return g_strdup(target);
    GString *relative = g_string_new(NULL);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        g_string_append(relative, "../");
    const char *rest = target + MIN(strlen(store->root), strlen(target));
    rest += strspn(rest, "/");
    return g_string_free(g_string_append(relative, *rest ? rest : "."), false);
}

static bool remove_once(SftpStore *store, Connection *connection, const char *key,
                        const char *version, GError **error) {
    g_autoptr(Object) present = version ? look_once(store, connection, FXP_STAT, key, error) : NULL;
    if (version && !present)
        return false;
    if (version && !g_str_equal(present->version, version))
        return error_set(error, ESTALE, "'%s' has changed on the server", key);
    return order(connection, call_on_key(store, key_is_folder(key) ? FXP_RMDIR : FXP_REMOVE, key),
                 error);
}

bool sftp_remove(Store *base, const char *key, const char *version, GError **error) {
    SftpStore *store = (SftpStore *)base;
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error)) {
        if (remove_once(store, attempt.connection, key, version, &attempt.failure) ||
            error_code(attempt.failure) == ENOENT)
            return true;
        if (key_is_folder(key) && error_code(attempt.failure) == REFUSED)
            attempt.failure->code = ENOTEMPTY;
    }
    return false;
}

static bool order_rename(const SftpStore *store, Connection *connection, const char *from,
                         const char *to, bool atomically, GError **error) {
    g_autofree char *source = sftp_path(store, from), *target = sftp_path(store, to);
    Call *call = atomically ? call_on_path(FXP_EXTENDED, FXP_STATUS, POSIX_RENAME)
                            : call_new(FXP_RENAME, FXP_STATUS);
    call_add_text(call, source);
    call_add_text(call, target);
    return order(connection, call, error);
}

/* Sets `found` to NULL if nothing is there. */
static bool find(SftpStore *store, Connection *connection, const char *key, Object **found,
                 GError **error) {
    g_autoptr(GError) failure = NULL;
    *found = look_once(store, connection, FXP_LSTAT, key, &failure);
    return *found || error_code(failure) == ENOENT || error_copy(error, failure);
}

static bool is_taken(const char *key, GError **error) {
    return error_set(error, EEXIST, "'%s' exists", key);
}

static bool rename_once(SftpStore *store, const Attempt *attempt, const char *from, const char *to,
                        bool replaces, GError **error) {
    Connection *connection = attempt->connection;
    bool atomically = replaces && connection_offers(connection, POSIX_RENAME);
    g_autoptr(Object) source = NULL, target = NULL;
    /* The protocol says that a plain rename replaces nothing, but only OpenSSH is sure to obey. */
    bool looks_first = attempt->repeated || (!atomically && !connection_is_openssh(connection));
    if ((looks_first && !find(store, connection, to, &target, error)) ||
        (attempt->repeated && !find(store, connection, from, &source, error)))
        return false;
    if (attempt->repeated && target && !source)
        return true;
    if (target && !atomically)
        return is_taken(to, error);
    g_autoptr(GError) failure = NULL;
    if (order_rename(store, connection, from, to, atomically, &failure))
        return true;
    g_clear_pointer(&target, object_unref);
    if (error_code(failure) != REFUSED)
        return error_copy(error, failure);
    if (!find(store, connection, to, &target, error))
        return false;
    if (target && !atomically)
        return is_taken(to, error);
    /* OpenSSH says no more than this across filesystems, and mv then copies. */
    failure->code = target && key_is_folder(target->key) ? ENOTEMPTY
                    : connection_is_openssh(connection)  ? EXDEV
                                                         : REFUSED;
    return error_copy(error, failure);
}

static bool rename_surely(SftpStore *store, const char *from, const char *to, bool replaces,
                          GError **error) {
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error))
        if (rename_once(store, &attempt, from, to, replaces, &attempt.failure))
            return true;
    return false;
}

/* The old file is kept aside until the new one has its name, so that no failure loses it. */
static bool replace_in_steps(SftpStore *store, const char *from, const char *to, GError **error) {
    if (key_is_folder(to))
        return sftp_remove(&store->store, to, NULL, error) &&
               rename_surely(store, from, to, false, error);
    g_autofree char *aside = sftp_spare_key(store, to);
    if (!rename_surely(store, to, aside, false, error))
        return false;
    if (rename_surely(store, from, to, false, error)) {
        sftp_remove(&store->store, aside, NULL, NULL);
        return true;
    }
    if (!rename_surely(store, aside, to, false, NULL))
        error_prefix(error, "what was to be replaced is now '%s' on the server: ", aside);
    return false;
}

bool sftp_rename(Store *base, const char *from, const char *to, bool replaces, GError **error) {
    SftpStore *store = (SftpStore *)base;
    g_autoptr(GError) failure = NULL;
    if (rename_surely(store, from, to, replaces, &failure))
        return true;
    return replaces && error_code(failure) == EEXIST ? replace_in_steps(store, from, to, error)
                                                     : error_copy(error, failure);
}

Attributes attributes_of_alteration(const Alteration *change, int64_t mtime) {
    bool timed = change->atime != NO_TIME || change->mtime != NO_TIME;
    return (Attributes){.has = (change->size != SAME_SIZE ? HAS_SIZE : 0) |
                               (change->mode != SAME_MODE ? HAS_MODE : 0) | (timed ? HAS_TIMES : 0),
                        .size = change->size,
                        .mode = change->mode & ALLPERMS,
                        .atime = seconds_of(change->atime != NO_TIME ? change->atime : time_now()),
                        .mtime = seconds_of(change->mtime != NO_TIME ? change->mtime : mtime)};
}

Object *sftp_alter(Store *base, const Object *subject, const Alteration *change, GError **error) {
    SftpStore *store = (SftpStore *)base;
    g_autofree char *path = sftp_path(store, subject->key);
    Attributes wanted = attributes_of_alteration(change, subject->modified);
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error)) {
        /* A plain change would go to what the link points to. */
        if (S_ISLNK(subject->mode) && !connection_offers(attempt.connection, LSETSTAT))
            return object_copy(subject);
        Call *call = S_ISLNK(subject->mode) ? call_on_path(FXP_EXTENDED, FXP_STATUS, LSETSTAT)
                                            : call_new(FXP_SETSTAT, FXP_STATUS);
        call_add_text(call, path);
        call_add_attributes(call, &wanted);
        g_autoptr(Object) found = NULL;
        if (order_and_look(store, attempt.connection, call, subject->key, &found, &attempt.failure))
            return g_steal_pointer(&found);
    }
    return NULL;
}
