/* The requests about folders. */
#include "fs/folders.h"
#include "fs/handle.h"
#include "fs/in_place.h"
#include "fs/listing.h"
#include "fs/request.h"
#include "fs/sources.h"

#define DOT_ENTRIES 2

/* The kernel sends one request at a time for each open folder. */
typedef struct {
    FolderListing *listing;
} OpenFolder;

typedef struct {
    fuse_req_t request;
    NodeId node;
    Entry folder;
    GString *path; /* the folder's, with room for a name */
    char *buffer;
    size_t size, used;
    bool plus;
    const FolderListing *listing;
    GArray *entered; /* the NodeIds that count one more reference, if the reply arrives */
} Reply;

void op_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info) {
    OpenFolder *open = g_new0(OpenFolder, 1);
    info->fh = GPOINTER_TO_SIZE(open);
    if (fuse_reply_open(request, info) != 0)
        g_free(open);
}

void op_releasedir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info) {
    g_autofree OpenFolder *open = GSIZE_TO_POINTER(info->fh);
    g_clear_pointer(&open->listing, folder_listing_free);
    fuse_reply_err(request, 0);
}

/* An entry with no node leaves the lookup to the kernel, should it need one. */
static void add_node(const Reply *reply, const char *name, struct fuse_entry_param *param) {
    Fs *fs = request_fs(reply->request, reply->node);
    g_auto(Entry) entry = {0};
    bool is_free = !fs->lake || ((fs->edits || !fs->options->stored_mtime) &&
                                 fs->lake->config.lifetime.longest >= 1);
    if (!is_free || !resolve(fs, &reply->folder, name, &entry, NULL) || entry.kind == KIND_NOTHING)
        return;
    NodeStatus status = nodes_enter(fs->nodes, reply->node, name, &entry);
    g_array_append_val(reply->entered, status.id);
    *param = request_entry(status);
}

static uint64_t inode_listed(const Reply *reply, const char *listed) {
    const Fs *fs = request_fs(reply->request, reply->node);
    GString *path = reply->path;
    if (g_str_equal(listed, "../")) {
        g_autofree char *parent = key_parent(path->str);
        return inode_of(fs, parent);
    }
    size_t length = path->len;
    uint64_t inode =
        inode_of(fs, g_string_append(path, g_str_equal(listed, "./") ? "" : listed)->str);
    g_string_truncate(path, length);
    return inode;
}

static mode_t type_of(const FolderListing *listing, const char *name) {
    const Row *row = name_table_find(listing->stored, name);
    return row && row->mode ? row->mode & S_IFMT : S_IFREG;
}

/* `listed` ends in a slash for a folder. Returns false if it does not fit. */
static bool add_entry(Reply *reply, const char *listed, off_t next) {
    bool is_folder = key_is_folder(listed);
    char name[NAME_MAX + 1];
    g_strlcpy(name, listed, MIN(sizeof name, strlen(listed) + 1 - is_folder));
    struct fuse_entry_param param = {
        .attr = {.st_ino = inode_listed(reply, listed),
                 .st_mode = is_folder ? S_IFDIR : type_of(reply->listing, listed)}};

    char *at = reply->buffer + reply->used;
    size_t room = reply->size - reply->used;
    size_t needed = reply->plus
                        ? fuse_add_direntry_plus(reply->request, NULL, 0, name, NULL, 0)
                        : fuse_add_direntry(reply->request, at, room, name, &param.attr, next);
    if (needed > room)
        return false;
    if (reply->plus && next > DOT_ENTRIES)
        add_node(reply, name, &param);
    if (reply->plus)
        fuse_add_direntry_plus(reply->request, at, room, name, &param, next);
    reply->used += needed;
    return true;
}

static void read_folder(fuse_req_t request, NodeId node, size_t size, off_t offset,
                        OpenFolder *open, bool plus) {
    Fs *fs = request_fs(request, node);
    g_auto(Entry) folder = {0};
    g_autoptr(GError) error = NULL;
    nodes_get(fs->nodes, node, &folder);
    request_allow_interrupt(request);
    if (offset == 0 || !open->listing) {
        g_clear_pointer(&open->listing, folder_listing_free);
        open->listing = folder_listing_new(fs, &folder, &error);
    }
    if (!open->listing) {
        request_reply(request, error, TO_LIST, node, NULL);
        return;
    }
    g_autofree char *path = nodes_path(fs->nodes, node, NULL), *buffer = g_malloc(size);
    g_autoptr(GString) room_for_names = g_string_new(path);
    g_autoptr(GArray) entered = g_array_new(false, false, sizeof(NodeId));
    Reply reply = {.request = request,
                   .node = node,
                   .folder = folder,
                   .path = room_for_names,
                   .buffer = buffer,
                   .size = size,
                   .plus = plus,
                   .listing = open->listing,
                   .entered = entered};
    const GPtrArray *names = open->listing->names;
    for (off_t i = offset; i >= 0 && i < (off_t)names->len + DOT_ENTRIES; i++) {
        const char *listed = i == 0 ? "./" : i == 1 ? "../" : names->pdata[i - DOT_ENTRIES];
        if (!add_entry(&reply, listed, i + 1))
            break;
    }
    request_end();
    if (fuse_reply_buf(request, buffer, reply.used) != 0)
        for (unsigned i = 0; i < entered->len; i++)
            nodes_forget(fs->nodes, g_array_index(entered, NodeId, i), 1);
}

void op_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                struct fuse_file_info *info) {
    read_folder(request, node, size, offset, GSIZE_TO_POINTER(info->fh), false);
}

void op_readdirplus(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *info) {
    read_folder(request, node, size, offset, GSIZE_TO_POINTER(info->fh), true);
}

void op_fsyncdir(fuse_req_t request, fuse_ino_t node, int data_only, struct fuse_file_info *info) {
    Fs *fs = request_fs(request, node);
    g_auto(Entry) folder = {0};
    g_autoptr(GError) error = NULL;
    nodes_get(fs->nodes, node, &folder);
    request_allow_interrupt(request);
    fs_sync(fs, folder.path, &error);
    request_reply(request, error, TO_SYNC, node, NULL);
}

static bool make_folder(Fs *fs, const Entry *folder, const char *name, mode_t mode, Entry *made,
                        GError **error) {
    g_autofree char *key = g_strconcat(folder->path, name, "/", NULL);
    if (fs->edits)
        return in_place_make_folder(fs, key, mode & ALLPERMS, made, error);
    entry_assign(made, &(Entry){KIND_FOLDER, folder->lens, key});
    return lens_check_writable(folder->lens, error) && folders_make(fs->folders, key, error);
}

void op_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
    Fs *fs = request_fs(request, parent);
    g_auto(Entry) folder = {0}, made = {0};
    g_autoptr(GError) error = NULL;
    nodes_get(fs->nodes, parent, &folder);
    if (!make_folder(fs, &folder, name, mode, &made, &error)) {
        request_reply(request, error, TO_MAKE_FOLDER, parent, name);
        return;
    }
    NodeId node = nodes_enter(fs->nodes, parent, name, &made).id;
    request_reply_entry(request, nodes_set_owner(fs->nodes, node, fuse_req_ctx(request)->uid));
}

void op_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name) {
    Fs *fs = request_fs(request, parent);
    g_auto(Entry) folder = {0}, entry = {0};
    g_autoptr(GError) error = NULL;
    nodes_get(fs->nodes, parent, &folder);
    g_autofree char *key = g_strconcat(folder.path, name, "/", NULL);
    if (lens_check_writable(folder.lens, &error) && resolve(fs, &folder, name, &entry, &error) &&
        (!entry.helper || error_set(&error, EPERM, "that name is reserved")) &&
        (fs->edits ? lake_remove(fs->lake, key, NULL, &error)
                   : folders_remove(fs->folders, key, &error)))
        nodes_detach(fs->nodes, parent, name, true);
    request_reply(request, error, TO_REMOVE_FOLDER, parent, name);
}
