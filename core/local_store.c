#include "core/local_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "core/io.h"

#define GIVEN_NAME_XATTR "user.hourfs.name"
#define TOKEN_XATTR "user.hourfs.write"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    Store store;
    int root; /* a descriptor, so that the folder can be mounted over itself */
} LocalStore;

/* A file with no name until it is committed, so that a crash leaves nothing behind. */
typedef struct {
    Upload upload;
    Target *target;
    int fd;
} LocalUpload;

static int root_of(const Store *store) {
    return ((const LocalStore *)store)->root;
}

static int open_key(Store *store, const char *key, int flags) {
    return openat(root_of(store), *key ? key : ".", flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static Object *object_from_stat(char *key, const struct stat *info) {
    int64_t modified = time_from_timespec(info->st_mtim);
    g_autofree char *version = g_strdup_printf("%jx-%jx-%" PRIx64, (uintmax_t)info->st_ino,
                                               (uintmax_t)info->st_size, (uint64_t)modified);
    return object_new(key, version, S_ISREG(info->st_mode) ? (uint64_t)info->st_size : 0, modified);
}

static char *read_xattr(int fd, const char *name) {
    char value[NAME_MAX];
    ssize_t length = fgetxattr(fd, name, value, sizeof value);
    return length > 0 ? g_strndup(value, (size_t)length) : NULL;
}

static Object *describe(int fd, const char *key, GError **error) {
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0) {
        errno = errno == ENOTDIR ? ENOENT : errno;
        error_from_errno(error, "cannot open '%s'", key);
        return NULL;
    }
    if (key_is_folder(key) ? !S_ISDIR(info.st_mode) : !S_ISREG(info.st_mode)) {
        error_set(error, ENOENT, "'%s' is not a file", key);
        return NULL;
    }
    Object *object = object_from_stat(g_strdup(key), &info);
    object->described = true;
    object->given_name = read_xattr(fd, GIVEN_NAME_XATTR);
    return object;
}

static bool is_version(int fd, const char *key, const char *version, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(Object) found = describe(fd, key, &failure);
    if (!found && error_code(failure) != ENOENT)
        return error_copy(error, failure);
    return (found && g_str_equal(found->version, version)) ||
           error_set(error, ESTALE, "'%s' has changed", key);
}

static bool local_check(Store *store, GError **error) {
    AUTO_CLOSE int fd = open_key(store, "", O_DIRECTORY);
    return fd >= 0 || error_from_errno(error, "cannot list '%s'", store->identity);
}

static bool local_check_key(Store *store, const char *key, GError **error) {
    return strlen(key) < PATH_MAX || error_set(error, ENAMETOOLONG, "the path is too long");
}

static char *local_url(Store *store, const char *key) {
    return g_strconcat(store->identity, key, NULL);
}

static bool local_lists_flat(Store *store, const char *folder) {
    return false;
}

static Future *local_stat(Store *store, const char *key) {
    GError *error = NULL;
    AUTO_CLOSE int fd = open_key(store, key, 0);
    Object *object = describe(fd, key, &error);
    return future_new_finished(object, (GDestroyNotify)object_unref, error);
}

typedef struct {
    Listing *listing;
    GPtrArray *pending; /* folders still to be listed */
    size_t shown;
} Walk;

static void show(Walk *walk, const char *key, const struct stat *info, bool is_linked) {
    const Listing *listing = walk->listing;
    if (!g_str_has_prefix(key, listing->prefix) || g_strcmp0(key, listing->after) <= 0)
        return;
    g_autoptr(Object) item = object_from_stat(g_strdup(key), info);
    item->is_linked = is_linked;
    listing->visit(listing->data, item);
    walk->shown++;
}

static bool list_folder(Store *store, const char *folder, Walk *walk, GError **error) {
    const Listing *listing = walk->listing;
    int fd = open_key(store, folder, O_DIRECTORY);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    struct stat own, info;
    g_autoptr(DIR) dir = fd < 0 || fstat(fd, &own) != 0 ? NULL : fdopendir(fd);
    if (!dir)
        return error_from_errno(error, "cannot list '%s'", folder);

    bool empty = true;
    for (const struct dirent *entry; errno = 0, (entry = readdir(dir));) {
        if (!key_segment_is_usable(entry->d_name, strlen(entry->d_name)))
            continue;
        empty = false;
        bool found = fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_linked = found && S_ISLNK(info.st_mode);
        if (!found || (is_linked && fstatat(fd, entry->d_name, &info, 0) != 0) ||
            !(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)))
            continue;
        g_autofree char *key =
            g_strconcat(folder, entry->d_name, S_ISDIR(info.st_mode) ? "/" : "", NULL);
        /* Not descending through links keeps a loop of them from being endless. */
        if (!listing->recursive || !S_ISDIR(info.st_mode) || is_linked)
            show(walk, key, &info, is_linked);
        else if (g_str_has_prefix(key, listing->prefix))
            g_ptr_array_add(walk->pending, g_steal_pointer(&key));
    }
    if (errno)
        return error_from_errno(error, "cannot list '%s'", folder);
    if (empty && *folder)
        show(walk, folder, &own, false);
    return true;
}

static bool local_list(Store *store, Listing *listing, GError **error) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pending, key_folder(listing->prefix));
    Walk walk = {listing, pending, 0};
    while (pending->len > 0 && (listing->limit == 0 || walk.shown < listing->limit)) {
        g_autofree char *folder = g_ptr_array_steal_index(pending, pending->len - 1);
        if (!list_folder(store, folder, &walk, error))
            return false;
    }
    listing->stopped_at = pending->len > 0 ? g_strdup("") : NULL;
    return true;
}

static bool read_range(int fd, uint64_t offset, Buffer *into, GError **error) {
    g_autofree char *piece = g_malloc(BLOCK_BYTES);
    for (uint64_t at = 0, length = buffer_length(into); at < length; at += BLOCK_BYTES) {
        size_t count = MIN(BLOCK_BYTES, length - at);
        if (!io_read_at(fd, piece, count, offset + at))
            return error_from_errno(error, "cannot read");
        if (!buffer_write(into, at, piece, count, error))
            return false;
    }
    return true;
}

static Future *local_read(Store *store, const Object *object, uint64_t offset, Buffer *into) {
    GError *error = NULL;
    AUTO_CLOSE int fd = open_key(store, object->key, 0);
    /* Checked afterwards too, because a local file can change in place. */
    if (is_version(fd, object->key, object->version, &error) &&
        read_range(fd, offset, into, &error))
        is_version(fd, object->key, object->version, &error);
    return future_new_finished(NULL, NULL, error);
}

/* Opens `folder`, first making what is missing of it, durably. */
static int make_folders(Store *store, const char *folder) {
    int fd = open_key(store, folder, O_DIRECTORY);
    g_auto(GStrv) names = fd < 0 && errno == ENOENT ? g_strsplit(folder, "/", -1) : NULL;
    if (names)
        fd = open_key(store, "", O_DIRECTORY);
    for (char **name = names; name && *name && **name && fd >= 0; name++) {
        AUTO_CLOSE int parent = fd;
        bool there = mkdirat(parent, *name, 0777) == 0 ? fsync(parent) == 0 : errno == EEXIST;
        fd = there ? openat(parent, *name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    }
    return fd;
}

static bool meets_condition(int present, const Target *target, GError **error) {
    return (target->replaces ? is_version(present, target->key, target->replaces, NULL)
                             : present < 0) ||
           target_conflict(target, error);
}

static Upload *local_upload_new(Store *store, const Target *target, bool copies, GError **error) {
    AUTO_CLOSE int present = open_key(store, target->key, 0);
    if (target->yields && !meets_condition(present, target, error))
        return NULL;
    int fd = openat(root_of(store), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_from_errno(error, "cannot create a file in '%s'", store->identity);
        return NULL;
    }
    LocalUpload *upload = g_new(LocalUpload, 1);
    *upload = (LocalUpload){{store}, target_copy(target), fd};
    return &upload->upload;
}

typedef struct {
    int fd;
    uint64_t offset;
} Cursor;

static bool write_piece(void *data, const void *piece, size_t length, bool lasting,
                        GError **error) {
    Cursor *cursor = data;
    cursor->offset += length;
    return io_write_at(cursor->fd, piece, length, cursor->offset - length) ||
           error_from_errno(error, "cannot write");
}

static Future *local_upload_send(Upload *upload, Part part, Buffer *content) {
    GError *error = NULL;
    Cursor cursor = {((LocalUpload *)upload)->fd, part.offset};
    buffer_visit(content, 0, part.length, write_piece, &cursor, &error);
    return future_new_finished(NULL, NULL, error);
}

static bool set_file_mtime(int fd, int64_t mtime) {
    return mtime == NO_TIME ||
           futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, time_to_timespec(mtime)}) == 0;
}

static bool finish_file(const LocalUpload *upload, uint64_t size) {
    const Target *target = upload->target;
    const char *name = target->given_name;
    /* Only replaying a journal needs the token, so a filesystem without xattrs may lose it. */
    fsetxattr(upload->fd, TOKEN_XATTR, target->token, strlen(target->token), 0);
    return ftruncate(upload->fd, (off_t)size) == 0 &&
           (!name || fsetxattr(upload->fd, GIVEN_NAME_XATTR, name, strlen(name), 0) == 0) &&
           set_file_mtime(upload->fd, target->given_mtime) && fsync(upload->fd) == 0;
}

static bool link_into(const LocalUpload *upload, int folder) {
    const char *name = key_name(upload->target->key);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", upload->fd);
    if (!upload->target->replaces)
        return linkat(AT_FDCWD, path, folder, name, AT_SYMLINK_FOLLOW) == 0;
    /* A link cannot replace a name, so the file passes through a second one. */
    g_autofree char *passing = g_strconcat(".hourfs-", upload->target->token, NULL);
    unlinkat(folder, passing, 0);
    return linkat(AT_FDCWD, path, folder, passing, AT_SYMLINK_FOLLOW) == 0 &&
           renameat(folder, passing, folder, name) == 0;
}

static Object *local_upload_commit(Upload *base, unsigned parts, uint64_t size, GError **error) {
    LocalUpload *upload = (LocalUpload *)base;
    const Target *target = upload->target;
    g_autofree char *parent = key_parent(target->key);
    AUTO_CLOSE int folder = finish_file(upload, size) ? make_folders(base->store, parent) : -1;
    /* The lock makes the check and the change one step among hourfs processes. */
    if (folder < 0 || flock(folder, LOCK_EX) != 0) {
        error_from_errno(error, "cannot store '%s'", target->key);
        return NULL;
    }
    AUTO_CLOSE int present = open_key(base->store, target->key, 0);
    g_autofree char *token = present >= 0 ? read_xattr(present, TOKEN_XATTR) : NULL;
    if (g_strcmp0(token, target->token) == 0)
        return describe(present, target->key, error);
    if (!meets_condition(present, target, error))
        return NULL;
    if (!link_into(upload, folder) || fsync(folder) != 0) {
        error_from_errno(error, "cannot store '%s'", target->key);
        return NULL;
    }
    return describe(upload->fd, target->key, error);
}

static void local_upload_free(Upload *base) {
    LocalUpload *upload = (LocalUpload *)base;
    close(upload->fd);
    target_free(upload->target);
    g_free(upload);
}

static Object *local_put(Store *store, const Target *target, Buffer *content, GError **error) {
    if (key_is_folder(target->key)) {
        AUTO_CLOSE int folder = make_folders(store, target->key);
        return describe(folder, target->key, error);
    }
    Upload *upload = local_upload_new(store, target, false, error);
    if (!upload)
        return NULL;
    uint64_t size = buffer_length(content);
    g_autoptr(Future) sent = local_upload_send(upload, (Part){0, 0, size}, content);
    Object *object = future_wait(sent, error) ? local_upload_commit(upload, 1, size, error) : NULL;
    local_upload_free(upload);
    return object;
}

static Object *local_set_mtime(Store *store, const Object *object, int64_t mtime, GError **error) {
    AUTO_CLOSE int fd = open_key(store, object->key, 0);
    if (!is_version(fd, object->key, object->version, error))
        return NULL;
    if (set_file_mtime(fd, mtime))
        return describe(fd, object->key, error);
    error_from_errno(error, "cannot set the time of '%s'", object->key);
    return NULL;
}

static bool local_remove(Store *store, const char *key, const char *version, GError **error) {
    g_autofree char *parent = key_parent(key);
    AUTO_CLOSE int folder = open_key(store, parent, O_DIRECTORY);
    if (folder >= 0)
        flock(folder, LOCK_EX);
    AUTO_CLOSE int fd = open_key(store, key, 0);
    if (fd < 0 && errno == ENOENT)
        return true;
    if (version && !is_version(fd, key, version, error))
        return false;
    return unlinkat(root_of(store), key, key_is_folder(key) ? AT_REMOVEDIR : 0) == 0 ||
           error_from_errno(error, "cannot remove '%s'", key);
}

static Object *local_look(Store *store, const char *path, GError **error) {
    struct stat info;
    if (fstatat(root_of(store), path, &info, AT_SYMLINK_NOFOLLOW) == 0)
        return object_from_stat(
            g_strconcat(path, S_ISDIR(info.st_mode) && !key_is_folder(path) ? "/" : "", NULL),
            &info);
    error_from_errno(error, "cannot look up '%s'", path);
    return NULL;
}

static Object *local_make_folder(Store *store, const char *folder, uint32_t mode, GError **error) {
    if (mkdirat(root_of(store), folder, mode) == 0)
        return local_look(store, folder, error);
    error_from_errno(error, "cannot make the folder '%s'", folder);
    return NULL;
}

static bool local_rename(Store *store, const char *from, const char *to, bool replaces,
                         GError **error) {
    int root = root_of(store);
    /* NFS refuses the flag, but a link cannot replace a name either. */
    return renameat2(root, from, root, to, replaces ? 0 : RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && linkat(root, from, root, to, 0) == 0 &&
            unlinkat(root, from, 0) == 0) ||
           error_from_errno(error, "cannot rename '%s' to '%s'", from, to);
}

static char *local_real_path(Store *store, const char *folder, GError **error) {
    AUTO_CLOSE int fd = open_key(store, folder, O_PATH | O_DIRECTORY);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = fd >= 0 ? g_file_read_link(link, NULL) : NULL;
    if (!path)
        error_from_errno(error, "cannot find '%s'", folder);
    return path ? g_build_filename(path, "/", NULL) : NULL;
}

static void local_free(Store *store) {
    close(root_of(store));
    g_free(store);
}

static const StoreOps local_ops = {
    .check = local_check,
    .check_key = local_check_key,
    .url = local_url,
    .lists_flat = local_lists_flat,
    .stat = local_stat,
    .list = local_list,
    .read = local_read,
    .put = local_put,
    .upload_new = local_upload_new,
    .upload_send = local_upload_send,
    .upload_commit = local_upload_commit,
    .upload_free = local_upload_free,
    .set_mtime = local_set_mtime,
    .look = local_look,
    .make_folder = local_make_folder,
    .rename = local_rename,
    .real_path = local_real_path,
    .remove = local_remove,
    .free = local_free,
};

Store *local_store_new(const char *directory, GError **error) {
    int root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        error_from_errno(error, "cannot open the folder '%s'", directory);
        return NULL;
    }
    g_autofree char *path = g_canonicalize_filename(directory, NULL);
    LocalStore *store = g_new(LocalStore, 1);
    *store = (LocalStore){
        {.ops = &local_ops,
         .identity = g_strconcat("file://", path, key_is_folder(path) ? "" : "/", NULL),
         .real_folders = true},
        root};
    return &store->store;
}
