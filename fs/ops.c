/* The requests about names and attributes, and the table of all handlers. */
#include "fs/ops.h"

#include <stdio.h>
#include <sys/statvfs.h>

#include "fs/in_place.h"
#include "fs/reading.h"
#include "fs/removing.h"
#include "fs/renaming.h"
#include "fs/request.h"
#include "fs/rsync.h"

/* libfuse refuses to mount unless it is told this option a second time. */
static unsigned max_read_among(char **options) {
    unsigned bytes = 0;
    for (char **option = options; *option; option++)
        if (g_str_has_prefix(*option, "max_read="))
            bytes = (unsigned)g_ascii_strtoull(strchr(*option, '=') + 1, NULL, 10);
    return bytes;
}

static void op_init(void *data, struct fuse_conn_info *connection) {
    const Session *session = data;
    connection->max_write = MIB;
    connection->max_read = max_read_among(session->options->fuse_options);
    /* Read-ahead must not take every thread. */
    connection->max_background = session->options->threads / 2;
    connection->congestion_threshold = connection->max_background;
    /* The first would reorder the pieces of a large write. The second only costs requests here,
     * where a changed file is another inode. */
    connection->want &= ~(unsigned)(FUSE_CAP_ASYNC_DIO | FUSE_CAP_AUTO_INVAL_DATA);
    /* The defaults of these differ between versions. Nothing here clears set-id bits, and a lookup
     * that waits for the store should not hold up the others in its folder. */
    connection->want &= ~(unsigned)FUSE_CAP_HANDLE_KILLPRIV;
    connection->want |= connection->capable & FUSE_CAP_PARALLEL_DIROPS;
}

static bool resolve_in(Fs *fs, NodeId parent, const char *name, Entry *entry, GError **error) {
    g_auto(Entry) folder = {0};
    nodes_get(fs->nodes, parent, &folder);
    return resolve(fs, &folder, name, entry, error);
}

static void op_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    Fs *fs = request_fs(request, parent);
    g_auto(Entry) entry = {0};
    g_autoptr(GError) error = NULL;
    request_allow_interrupt(request);
    if (!resolve_in(fs, parent, name, &entry, &error)) {
        request_reply(request, error, TO_LOOK_UP, parent, name);
        return;
    }
    rsync_note_lookup(fs, entry.path);
    request_end();
    if (entry.kind == KIND_NOTHING)
        fuse_reply_err(request, ENOENT);
    else
        request_reply_entry(request, nodes_enter(fs->nodes, parent, name, &entry));
}

static void op_forget(fuse_req_t request, fuse_ino_t node, uint64_t references) {
    nodes_forget(request_fs(request, node)->nodes, node, references);
    fuse_reply_none(request);
}

static void op_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info) {
    Fs *fs = request_fs(request, node);
    if (!request_pin(request, node))
        return;
    if (fs->edits) {
        request_allow_interrupt(request);
        reading_refresh(fs, node);
        request_end();
    }
    NodeStatus status = nodes_status(fs->nodes, node);
    nodes_unpin(fs->nodes, node);
    fuse_reply_attr(request, &status.info, status.valid);
}

static void op_readlink(fuse_req_t request, fuse_ino_t node) {
    Fs *fs = request_fs(request, node);
    g_auto(Entry) entry = {0};
    if (!request_pin(request, node))
        return;
    nodes_get(fs->nodes, node, &entry);
    nodes_unpin(fs->nodes, node);
    g_autoptr(GError) error = NULL;
    request_allow_interrupt(request);
    g_autofree char *target =
        fs->edits ? in_place_read_link(fs, entry.path, &error) : resolve_now(fs, entry.path);
    request_end();
    if (target)
        fuse_reply_readlink(request, target);
    else
        request_reply(request, error, TO_FOLLOW, node, NULL);
}

static void op_unlink(fuse_req_t request, fuse_ino_t parent, const char *name) {
    Fs *fs = request_fs(request, parent);
    g_auto(Entry) entry = {0};
    g_autoptr(GError) error = NULL;
    if (resolve_in(fs, parent, name, &entry, &error) && lens_check_writable(entry.lens, &error) &&
        (fs->edits ? in_place_remove : remove_name)(fs, &entry, fuse_req_ctx(request)->pid, &error))
        nodes_detach(fs->nodes, parent, name, false);
    request_reply(request, error, TO_REMOVE, parent, name);
}

static void op_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags) {
    if (flags & ~(unsigned)RENAME_NOREPLACE) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    Fs *fs = request_fs(request, parent);
    if (fs != request_fs(request, new_parent)) {
        fuse_reply_err(request, EXDEV);
        return;
    }
    g_auto(Entry) from = {0}, to = {0};
    g_autoptr(GError) error = NULL;
    if (resolve_in(fs, parent, name, &from, &error) &&
        resolve_in(fs, new_parent, new_name, &to, &error) &&
        (!flags || to.kind == KIND_NOTHING || resolve_just_taken(&error)) &&
        lens_check_writable(from.lens, &error) && lens_check_writable(to.lens, &error) &&
        (fs->edits ? in_place_rename(fs, &from, &to, flags == 0, &error)
                   : rename_entry(fs, &from, &to, &error)))
        nodes_move(fs->nodes, parent, name, new_parent, new_name, &to);
    request_reply(request, error, TO_RENAME, parent, name);
}

static void refuse_special(fuse_req_t request, NodeId parent, const char *name) {
    g_autoptr(GError) error = NULL;
    error_set(&error, EPERM, "%s",
              request_fs(request, parent)->edits
                  ? "hard links and devices cannot be made"
                  : "only files and folders can be stored, not links or devices");
    request_reply(request, error, TO_CREATE, parent, name);
}

static void op_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device) {
    refuse_special(request, parent, name);
}

static void op_symlink(fuse_req_t request, const char *target, fuse_ino_t parent,
                       const char *name) {
    Fs *fs = request_fs(request, parent);
    if (!fs->edits) {
        refuse_special(request, parent, name);
        return;
    }
    g_autofree char *path = nodes_path(fs->nodes, parent, name);
    g_auto(Entry) made = {0};
    g_autoptr(GError) error = NULL;
    if (in_place_make_link(fs, path, target, &made, &error))
        request_reply_entry(request, nodes_enter(fs->nodes, parent, name, &made));
    else
        request_reply(request, error, TO_CREATE, parent, name);
}

static void op_link(fuse_req_t request, fuse_ino_t node, fuse_ino_t parent, const char *name) {
    refuse_special(request, parent, name);
}

/* A bucket has no size. Programs that check for room must find plenty. */
static void op_statfs(fuse_req_t request, fuse_ino_t node) {
    const fsblkcnt_t blocks = (UINT64_C(1) << 50) / MIB;
    const fsfilcnt_t files = UINT64_C(1) << 32;
    struct statvfs space = {.f_bsize = MIB,
                            .f_frsize = MIB,
                            .f_blocks = blocks,
                            .f_bfree = blocks,
                            .f_bavail = blocks,
                            .f_files = files,
                            .f_ffree = files,
                            .f_namemax = NAME_MAX};
    const Fs *fs = request_fs(request, node);
    request_allow_interrupt(request);
    if (fs->edits)
        fs->lake->store->in_place->measure(fs->lake->store, &space, NULL);
    request_end();
    fuse_reply_statfs(request, &space);
}

const struct fuse_lowlevel_ops fs_operations = {
    .init = op_init,
    .lookup = op_lookup,
    .forget = op_forget,
    .getattr = op_getattr,
    .setattr = op_setattr,
    .readlink = op_readlink,
    .mknod = op_mknod,
    .mkdir = op_mkdir,
    .unlink = op_unlink,
    .rmdir = op_rmdir,
    .symlink = op_symlink,
    .rename = op_rename,
    .link = op_link,
    .open = op_open,
    .create = op_create,
    .read = op_read,
    .write = op_write,
    .flush = op_flush,
    .release = op_release,
    .fsync = op_fsync,
    .fallocate = op_fallocate,
    .copy_file_range = op_copy_file_range,
    .opendir = op_opendir,
    .readdir = op_readdir,
    .readdirplus = op_readdirplus,
    .releasedir = op_releasedir,
    .fsyncdir = op_fsyncdir,
    .statfs = op_statfs,
    .getxattr = op_getxattr,
    .listxattr = op_listxattr,
};
