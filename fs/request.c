#include "fs/request.h"

#include "core/log.h"
#include "fs/sources.h"

Caller request_caller(fuse_req_t request, const struct fuse_file_info *file) {
    const struct fuse_ctx *context = fuse_req_ctx(request);
    return (Caller){context->pid, context->uid, file ? file->lock_owner : 0};
}

/* The kernel reports any signal, but programs do not expect EINTR from a file for a timer's. */
static bool should_give_up(void *request) {
    return fuse_session_exited(request_fs(request, ROOT_NODE)->session->fuse) ||
           (fuse_req_interrupted(request) && caller_is_told_to_stop(fuse_req_ctx(request)->pid));
}

void request_allow_interrupt(fuse_req_t request) {
    future_swap_give_up((GiveUp){should_give_up, request});
}

void request_end(void) {
    future_swap_give_up((GiveUp){0});
}

bool request_pin(fuse_req_t request, NodeId node) {
    bool pinned = nodes_pin(request_fs(request, node)->nodes, node, NULL);
    if (!pinned)
        fuse_reply_err(request, ESTALE);
    return pinned;
}

static const char *const verbs[] = {
    [TO_CHANGE] = "change",
    [TO_CLOSE] = "close",
    [TO_COPY] = "copy to",
    [TO_CREATE] = "create",
    [TO_EXTEND] = "extend",
    [TO_FOLLOW] = "follow",
    [TO_LIST] = "list",
    [TO_LOOK_UP] = "look up",
    [TO_MAKE_FOLDER] = "make the folder",
    [TO_OPEN] = "open",
    [TO_READ] = "read",
    [TO_REMOVE] = "remove",
    [TO_REMOVE_FOLDER] = "remove the folder",
    [TO_RENAME] = "rename",
    [TO_SYNC] = "sync",
    [TO_WRITE] = "write",
};

/* These are answers that programs expect and act on, not faults. */
static bool is_routine(int code, Verb verb) {
    bool stores = verb == TO_WRITE || verb == TO_CLOSE || verb == TO_SYNC;
    return (code == ENOENT && !stores) || code == ENOTEMPTY || code == EXDEV || code == EINTR ||
           code == ECANCELED || (code == ESTALE && verb == TO_OPEN);
}

void request_reply(fuse_req_t request, const GError *error, Verb verb, NodeId node,
                   const char *name) {
    int code = error_code(error);
    request_end();
    if (error) {
        const Fs *fs = request_fs(request, node);
        g_autofree char *inner = nodes_path(fs->nodes, node, name), *path = fs_full_path(fs, inner);
        log_about(is_routine(code, verb) ? LOG_DEBUG : LOG_ERR, path, "cannot %s '%s': %s",
                  verbs[verb], path, error->message);
    }
    /* After ENOSYS the kernel would let every later close and fsync succeed without asking. */
    fuse_reply_err(request, code == ENOSYS ? EOPNOTSUPP : code);
}

struct fuse_entry_param request_entry(NodeStatus status) {
    return (struct fuse_entry_param){.ino = status.id,
                                     .attr = status.info,
                                     .attr_timeout = status.valid,
                                     .entry_timeout = status.valid};
}

void request_reply_entry(fuse_req_t request, NodeStatus status) {
    Nodes *nodes = request_fs(request, status.id)->nodes;
    struct fuse_entry_param entry = request_entry(status);
    request_end();
    if (fuse_reply_entry(request, &entry) != 0)
        nodes_forget(nodes, status.id, 1);
}
