#include "sftp/look.h"

#include <inttypes.h>
#include <sys/stat.h>

Object *object_from_attributes(const char *key, const Attributes *attributes) {
    uint32_t type = attributes->mode & S_IFMT ? attributes->mode & S_IFMT : S_IFREG;
    uint32_t permissions = attributes->has & HAS_MODE ? attributes->mode & ALLPERMS
                           : S_ISDIR(type)            ? 0755
                                                      : 0644;
    int length = (int)strlen(key) - (*key && key_is_folder(key));
    g_autofree char *version =
        g_strdup_printf("%" PRIx64 "-%" PRIx32, attributes->size, attributes->mtime);
    Object *object =
        object_new(g_strdup_printf("%.*s%s", length, key, S_ISDIR(type) && *key ? "/" : ""),
                   version, attributes->size, attributes->mtime * NANOS_PER_SECOND);
    object->described = true;
    object->mode = type | permissions;
    return object;
}

bool attributes_are_whole(const Attributes *attributes) {
    return S_ISDIR(attributes->mode) ||
           ((attributes->mode & S_IFMT) && (attributes->has & HAS_SIZE) &&
            (attributes->has & HAS_TIMES));
}

/* Gives a type to attributes that have none. */
static bool attributes_add_type(SftpStore *store, Connection *connection, const char *key,
                                Attributes *attributes, GError **error) {
    if (attributes->mode & S_IFMT)
        return true;
    g_autofree char *path = sftp_path(store, key);
    g_autoptr(GError) failure = NULL;
    /* It takes no slot, as its caller may hold the only one. */
    g_autoptr(Future) opening =
        connection_send(connection, call_on_path(FXP_OPENDIR, FXP_HANDLE, path));
    attributes->mode |= future_wait(opening, &failure) ? S_IFDIR : S_IFREG;
    connection_disown_handle(connection, opening);
    int code = error_code(failure);
    return (code != CUT && code != EINTR) || error_copy(error, failure);
}

Future *look_start(SftpStore *store, Connection *connection, PacketType type, const char *key) {
    g_autofree char *path = sftp_path(store, key);
    /* The root may be reached through a link. */
    return connection_send(connection, call_on_path(*key ? type : FXP_STAT, FXP_ATTRS, path));
}

Object *look_finish(SftpStore *store, Connection *connection, Future *started, const char *key,
                    GError **error) {
    const Reply *reply = future_get(started, error);
    if (!reply)
        return NULL;
    Attributes attributes = reply->attributes;
    return attributes_add_type(store, connection, key, &attributes, error)
               ? object_from_attributes(key, &attributes)
               : NULL;
}

Object *look_once(SftpStore *store, Connection *connection, PacketType type, const char *key,
                  GError **error) {
    g_autoptr(Future) started = look_start(store, connection, type, key);
    return look_finish(store, connection, started, key, error);
}

static Object *look(SftpStore *store, PacketType type, const char *key, GError **error) {
    g_auto(Attempt) attempt = {store->pool};
    Object *object = NULL;
    while (!object && attempt_next(&attempt, error))
        object = look_once(store, attempt.connection, type, key, &attempt.failure);
    return object;
}

Object *sftp_look(Store *base, const char *path, GError **error) {
    return look((SftpStore *)base, FXP_LSTAT, path, error);
}

typedef struct {
    SftpStore *store;
    char *key;
    Future *result;
} Stat;

static void run_stat(void *data) {
    g_autofree Stat *stat = data;
    g_autofree char *key = stat->key;
    g_autoptr(Future) result = stat->result;
    GError *error = NULL;
    g_autoptr(Object) found = look(stat->store, FXP_STAT, key, &error);
    if (found && (key_is_folder(key) ? !S_ISDIR(found->mode) : !S_ISREG(found->mode)))
        error_set(&error, ENOENT, "'%s' is not a %s", key, key_is_folder(key) ? "folder" : "file");
    future_finish(result, error ? NULL : g_steal_pointer(&found), (GDestroyNotify)object_unref,
                  error);
}

Future *sftp_stat(Store *base, const char *key) {
    SftpStore *store = (SftpStore *)base;
    Future *result = future_new();
    workers_add(store->workers, run_stat,
                g_memdup2(&(Stat){store, g_strdup(key), future_ref(result)}, sizeof(Stat)));
    return result;
}
