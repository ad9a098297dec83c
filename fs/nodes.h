/* The inodes that the kernel knows. Each version of a file gets its own, so that the page cache
 * never holds a mix of two. Safe from any thread; no call waits for the store. */
#pragma once

#include <sys/stat.h>

#include "fs/resolve.h"

/* Its top bits are the number of its Fs. */
typedef uint64_t NodeId;
#define ROOT_NODE 1
#define NODE_NUMBER_SHIFT 56

static inline NodeId root_node_of(const Fs *fs) {
    return (NodeId)fs->number << NODE_NUMBER_SHIFT | ROOT_NODE;
}

/* By the path alone, so that it holds across versions and remounts. The top's would be 0, which
 * to readdir(3) means no file. */
static inline uint64_t inode_of(const Fs *fs, const char *path) {
    uint64_t hash = *path ? key_hash(path) >> (64 - NODE_NUMBER_SHIFT) : ROOT_NODE;
    return (uint64_t)fs->number << NODE_NUMBER_SHIFT | hash;
}

/* How to show a node, and for how many seconds the kernel may go on doing so. */
typedef struct {
    NodeId id;
    struct stat info;
    double valid;
} NodeStatus;

Nodes *nodes_new(Fs *fs);
void nodes_free(Nodes *nodes);

/* Counts one more kernel reference to the node for `entry`, making it if need be. */
NodeStatus nodes_enter(Nodes *nodes, NodeId parent, const char *name, const Entry *entry);
void nodes_forget(Nodes *nodes, NodeId id, uint64_t references);

/* A node that is not a folder may have been dropped, and must be pinned for any call that takes its
 * id. ESTALE makes the kernel look its name up again. */
bool nodes_pin(Nodes *nodes, NodeId id, GError **error);
void nodes_unpin(Nodes *nodes, NodeId id);

void nodes_get(Nodes *nodes, NodeId id, Entry *entry);
NodeStatus nodes_status(Nodes *nodes, NodeId id);
/* Below the top of its source; a folder's ends in a slash. `name` may be NULL. */
char *nodes_path(Nodes *nodes, NodeId id, const char *name);

void nodes_set(Nodes *nodes, NodeId id, const Entry *entry);
/* The creator of a file is its owner while it is written, so that it may set its time and mode. */
NodeStatus nodes_set_owner(Nodes *nodes, NodeId id, uid_t uid);
/* For a name that was removed: whatever takes it next is another inode. */
void nodes_detach(Nodes *nodes, NodeId parent, const char *name, bool is_folder);
void nodes_move(Nodes *nodes, NodeId parent, const char *name, NodeId new_parent,
                const char *new_name, const Entry *entry);

/* For an open file that is changed in place: keeps the object that holds it open, gives that once
 * in so many seconds or else NULL, and takes a longer version of it. */
void nodes_note_opened(Nodes *nodes, NodeId id, Object *opened);
Object *nodes_take_due(Nodes *nodes, NodeId id, double seconds);
void nodes_grow(Nodes *nodes, NodeId id, const Object *grown);

/* Whether a reader may use the page cache. If so it must call nodes_end_cached_read later. */
bool nodes_begin_cached_read(Nodes *nodes, NodeId id);
void nodes_end_cached_read(Nodes *nodes, NodeId id);
/* Sets whether its page cache may have damaged bytes, and tells what was set before. */
bool nodes_swap_doubt(Nodes *nodes, NodeId id, bool doubted);
/* False if readers are using the page cache; the next lookup then gives a node that has none. */
bool nodes_begin_write(Nodes *nodes, NodeId id);
