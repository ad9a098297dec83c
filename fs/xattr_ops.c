/* The requests about extended attributes. */
#include <unistd.h>

#include "fs/file.h"
#include "fs/request.h"
#include "fs/sources.h"

static char *ask_store(Fs *fs, NodeId node, char *(*ask)(Store *store, const char *key)) {
    g_auto(Entry) entry = {0};
    nodes_get(fs->nodes, node, &entry);
    g_autofree char *key =
        entry.file ? file_key(entry.file) : g_strdup(entry.object ? entry.object->key : entry.path);
    return key && ask ? ask(fs->lake->store, key) : NULL;
}

static char *xattr_value(Fs *fs, NodeId node, const char *name) {
    if (g_str_equal(name, FS_XATTR_URL) && fs->lake)
        return ask_store(fs, node, fs->lake->store->ops->url);
    if (g_str_equal(name, FS_XATTR_REGION) && fs->lake)
        return ask_store(fs, node, fs->lake->store->ops->region);
    if (g_str_equal(name, FS_XATTR_PARTITION) && fs->lake && !fs->edits)
        return g_strdup(partitioning_template(fs->lake->config.partitioning));
    if (node != ROOT_NODE)
        return NULL;
    if (g_str_equal(name, FS_XATTR_PID))
        return g_strdup_printf("%d", getpid());
    if (g_str_equal(name, FS_XATTR_WRITING))
        return g_strdup(session_is_writing(fs->session) ? "1" : "0");
    return g_str_equal(name, FS_XATTR_UNSTORED) ? session_report(fs->session) : NULL;
}

void op_getxattr(fuse_req_t request, fuse_ino_t node, const char *name, size_t room) {
    /* On this answer `ls -l` stops asking each file for its label and its access list. */
    if (!g_str_has_prefix(name, "user.")) {
        fuse_reply_err(request, EOPNOTSUPP);
        return;
    }
    if (!request_pin(request, node))
        return;
    g_autofree char *value = xattr_value(request_fs(request, node), node, name);
    nodes_unpin(request_fs(request, node)->nodes, node);
    if (!value)
        fuse_reply_err(request, ENODATA);
    else if (room == 0)
        fuse_reply_xattr(request, strlen(value));
    else if (room < strlen(value))
        fuse_reply_err(request, ERANGE);
    else
        fuse_reply_buf(request, value, strlen(value));
}

/* None are listed, or `cp -a` would put a URL on its copy. */
void op_listxattr(fuse_req_t request, fuse_ino_t node, size_t room) {
    if (room == 0)
        fuse_reply_xattr(request, 0);
    else
        fuse_reply_buf(request, NULL, 0);
}
