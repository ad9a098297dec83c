#include "tools/sct/shelf.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "core/io.h"
#include "core/reader.h"
#include "fs/fs.h"

static char *ask_mount(const char *path, const char *name) {
    char value[PATH_MAX];
    ssize_t length = getxattr(path, name, value, sizeof value);
    return length > 0 ? g_strndup(value, (size_t)length) : NULL;
}

static Shelf *shelf_at_existing(const char *path) {
    g_autofree char *url = ask_mount(path, FS_XATTR_URL);
    Shelf *shelf = g_new(Shelf, 1);
    *shelf = (Shelf){.path = g_build_filename(path, "/", NULL),
                     .region = ask_mount(path, FS_XATTR_REGION),
                     .partition = ask_mount(path, FS_XATTR_PARTITION)};
    shelf->in_mount = shelf->partition != NULL;
    if (url && g_str_has_prefix(url, "s3://") && !g_str_equal(url, "s3://"))
        shelf->url = g_steal_pointer(&url);
    return shelf;
}

Shelf *shelf_at_path(const char *given) {
    g_autofree char *path = g_canonicalize_filename(given, NULL), *existing = g_strdup(path);
    while (access(existing, F_OK) != 0 && existing[1]) {
        size_t parent_length = (size_t)(key_name(existing) - existing);
        existing[MAX(parent_length, 2) - 1] = '\0';
    }
    g_autoptr(Shelf) shelf = shelf_at_existing(existing);
    const char *missing = path + strlen(existing);
    return *missing ? shelf_below(shelf, missing + (*missing == '/')) : g_steal_pointer(&shelf);
}

Shelf *shelf_in_lake(Lake *lake) {
    Store *store = lake->store;
    Shelf *shelf = g_new(Shelf, 1);
    *shelf = (Shelf){.lake = lake,
                     .prefix = g_strdup(""),
                     .url = store->ops->url(store, ""),
                     .region = store->ops->region(store, "")};
    return shelf;
}

static char *below(const char *base, const char *folder) {
    g_autofree char *tail = g_build_filename(folder, "/", NULL);
    return base ? g_strconcat(base, tail, NULL) : NULL;
}

Shelf *shelf_below(const Shelf *shelf, const char *folder) {
    Shelf *inner = g_new(Shelf, 1);
    *inner =
        (Shelf){below(shelf->path, folder),   shelf->in_mount,           shelf->lake,
                below(shelf->prefix, folder), below(shelf->url, folder), g_strdup(shelf->region),
                g_strdup(shelf->partition)};
    return inner;
}

void shelf_free(Shelf *shelf) {
    g_free(shelf->path);
    g_free(shelf->prefix);
    g_free(shelf->url);
    g_free(shelf->region);
    g_free(shelf->partition);
    g_free(shelf);
}

/* As a bucket sorts keys, so that a mount can answer the whole walk from one flat listing. */
static int in_key_order(const FTSENT **a, const FTSENT **b) {
    const unsigned char *first = (const unsigned char *)(*a)->fts_name,
                        *second = (const unsigned char *)(*b)->fts_name;
    for (; *first && *first == *second; first++)
        second++;
    return (*first ? *first : '/') - (*second ? *second : '/');
}

static void visit_entry(const Shelf *shelf, const FTSENT *entry, ShelfVisitor visit, void *data) {
    bool is_file = entry->fts_info == FTS_F;
    g_autoptr(GError) failure = NULL;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        error_set(&failure, entry->fts_errno, "%s", g_strerror(entry->fts_errno));
    else if (entry->fts_info == FTS_SLNONE)
        error_set(&failure, ENOENT, "it is a link that leads nowhere");
    else if (!is_file && entry->fts_info != FTS_D)
        return;
    const char *key = entry->fts_path + MIN(strlen(shelf->path), entry->fts_pathlen);
    g_autoptr(Object) item = object_new(g_strconcat(key, is_file || !*key ? "" : "/", NULL), "",
                                        is_file ? (uint64_t)entry->fts_statp->st_size : 0, 0);
    visit(data, item, failure);
}

static bool walk_folder(const Shelf *shelf, ShelfVisitor visit, void *data, GError **error) {
    AUTO_CLOSE int top = open(shelf->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    FTS *tree =
        top >= 0 ? fts_open((char *[]){shelf->path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, in_key_order)
                 : NULL;
    if (!tree)
        return error_from_errno(error, "cannot list '%s'", shelf->path);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        visit_entry(shelf, entry, visit, data);
    bool whole = errno == 0 || error_from_errno(error, "cannot list all of '%s'", shelf->path);
    fts_close(tree);
    return whole;
}

typedef struct {
    size_t prefix_length;
    ShelfVisitor visit;
    void *data;
} Relay;

static void relay_item(void *data, const Object *item) {
    const Relay *relay = data;
    Object inner = *item;
    inner.key += relay->prefix_length;
    relay->visit(relay->data, &inner, NULL);
}

bool shelf_walk(const Shelf *shelf, ShelfVisitor visit, void *data, GError **error) {
    if (shelf->path)
        return walk_folder(shelf, visit, data, error);
    Store *store = shelf->lake->store;
    Relay relay = {strlen(shelf->prefix), visit, data};
    return store->ops->list(
        store, &(Listing){shelf->prefix, true, .visit = relay_item, .data = &relay}, error);
}

char *shelf_read(const Shelf *shelf, const Object *file, uint64_t most, GError **error) {
    if (file->size > most) {
        error_set(error, EFBIG, "it has more than %d MiB", (int)(most / MIB));
        return NULL;
    }
    if (!shelf->path) {
        g_autoptr(Object) object =
            object_new(g_strconcat(shelf->prefix, file->key, NULL), file->version, file->size, 0);
        return read_whole(&shelf->lake->config.transfers, object, most, error);
    }
    g_autofree char *path = g_strconcat(shelf->path, file->key, NULL),
                    *text = g_malloc0(file->size + 1);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && io_read_at(fd, text, file->size, 0))
        return g_steal_pointer(&text);
    error_set(error, errno, "%s", g_strerror(errno));
    return NULL;
}

static void keep_file(void *files, const Object *item, const GError *failure) {
    Object *file = !failure && *item->key && !strchr(item->key, '/') ? object_copy(item) : NULL;
    if (file)
        g_hash_table_replace(files, file->key, file);
}

/* Not by a walk, since it may be a folder with much else below it. */
static bool list_files(const Shelf *shelf, GHashTable *files, GError **error) {
    g_autoptr(GDir) folder =
        g_mkdir_with_parents(shelf->path, 0777) == 0 ? g_dir_open(shelf->path, 0, NULL) : NULL;
    if (!folder)
        return error_from_errno(error, "cannot use the folder '%s'", shelf->path);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_strconcat(shelf->path, name, NULL);
        struct stat info;
        if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
            keep_file(files,
                      &(Object){.key = (char *)name, .version = "", .size = (uint64_t)info.st_size},
                      NULL);
    }
    return true;
}

GHashTable *shelf_prepare(const Shelf *shelf, GError **error) {
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)object_unref);
    bool listed =
        shelf->path ? list_files(shelf, files, error) : shelf_walk(shelf, keep_file, files, error);
    return listed ? g_steal_pointer(&files) : NULL;
}

/* In a mount a file shows only when it is closed, and a rename would cost a copy. */
static bool write_in_mount(const char *path, const char *text, GError **error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool written = fd >= 0 && io_write_at(fd, text, strlen(text), 0);
    return (fd >= 0 && close(fd) == 0 && written) ||
           error_from_errno(error, "cannot write '%s'", path);
}

bool shelf_write(const Shelf *shelf, const char *name, const char *text, const Object *present,
                 GError **error) {
    size_t length = strlen(text);
    g_autofree char *before =
        present && present->size == length ? shelf_read(shelf, present, length, NULL) : NULL;
    if (g_strcmp0(before, text) == 0)
        return true;
    if (shelf->path) {
        g_autofree char *path =
            g_strconcat(shelf->path, shelf->in_mount ? ".here/" : "", name, NULL);
        return shelf->in_mount ? write_in_mount(path, text, error)
                               : g_file_set_contents(path, text, (gssize)length, error);
    }
    g_autofree char *key = g_strconcat(shelf->prefix, name, NULL), *token = g_uuid_string_random();
    g_autoptr(Object) written =
        put_text(&shelf->lake->config.transfers,
                 &(Target){key, present ? present->version : NULL, token, NO_TIME}, text, error);
    return written != NULL;
}

bool shelf_sync(const Shelf *shelf, GError **error) {
    AUTO_CLOSE int folder =
        shelf->in_mount ? open(shelf->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return !shelf->in_mount || fsync(folder) == 0 ||
           error_from_errno(error, "cannot store all of '%s'", shelf->path);
}
