#include "fs/nodes.h"

#include "core/sync.h"
#include "fs/file.h"

#define FILE_VALID_SECONDS 1.0
#define FOLDER_VALID_SECONDS 5.0
/* cp and others size their buffers by this, and it is the most that one request carries. */
#define PREFERRED_IO_BYTES MIB

typedef struct {
    char *path;
    Entry entry;
    uint64_t references;
    unsigned cached_readers;
    uid_t uid;
    bool uncached; /* it is written to, or about to be */
    bool retired;  /* a writer needs another node for this name */
} Node;

struct Nodes {
    Fs *fs;
    Node root;
    pthread_mutex_t lock;
    GHashTable *by_path; /* the current node of each path */
    GHashTable *former;  /* the others, until the kernel forgets them */
};

static Node *node_of(Nodes *nodes, NodeId id) {
    return id == ROOT_NODE ? &nodes->root : GSIZE_TO_POINTER(id);
}

static void node_free(void *data) {
    Node *node = data;
    entry_clear(&node->entry);
    g_free(node->path);
    g_free(node);
}

Nodes *nodes_new(Fs *fs) {
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){
        .fs = fs,
        .root = {.path = "", .entry = {.kind = KIND_FOLDER, .path = ""}, .uid = fs->options->uid},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, node_free),
        .former = g_hash_table_new_full(NULL, NULL, node_free, NULL),
    };
    return nodes;
}

void nodes_free(Nodes *nodes) {
    g_hash_table_unref(nodes->by_path);
    g_hash_table_unref(nodes->former);
    g_free(nodes);
}

/* A name that a change under another name can alter must be looked up each time. */
static double valid_seconds(const Fs *fs, const Entry *entry) {
    const LakeConfig *config = &fs->lake->config;
    if (entry->kind == KIND_FOLDER)
        return MIN(FOLDER_VALID_SECONDS, config->lifetime.longest / 2);
    PartitionMatch match;
    bool may_have_short_name = entry->object && config->lands &&
                               entry->object->modified > fs->mounted_at - NANOS_PER_SECOND &&
                               partitioning_find(config->partitioning, entry->object->key, &match);
    if (entry->kind != KIND_OBJECT || entry->lens == LENS_HERE || may_have_short_name)
        return 0;
    return MIN(FILE_VALID_SECONDS, config->lifetime.longest / 2);
}

static NodeStatus status_locked(Nodes *nodes, const Node *node) {
    const FsOptions *options = nodes->fs->options;
    const Entry *entry = &node->entry;
    mode_t permitted = ~options->umask & (entry->lens == LENS_BY_HOUR ? 0555 : 0777);
    struct stat info = {
        /* By the path alone, so that it holds across versions and remounts. */
        .st_ino = key_hash(node->path),
        .st_mode = entry->kind == KIND_FOLDER ? S_IFDIR | permitted
                   : entry->kind == KIND_NOW  ? S_IFLNK | 0777
                                              : S_IFREG | (permitted & 0666),
        .st_nlink = 1, /* for a folder: its number of subfolders is not known */
        .st_uid = node->uid,
        .st_gid = options->gid,
        .st_blksize = PREFERRED_IO_BYTES,
    };
    int64_t mtime = nodes->fs->mounted_at;
    if (entry->file) {
        info.st_size = (off_t)entry->file->size;
        mtime = entry->file->mtime;
    } else if (entry->object) {
        bool as_given = entry->kind == KIND_LANDING || options->stored_mtime;
        info.st_size = (off_t)entry->object->size;
        mtime = as_given ? object_mtime(entry->object) : entry->object->modified;
    }
    info.st_blocks = (info.st_size + 511) / 512;
    info.st_atim = info.st_ctim = info.st_mtim = time_to_timespec(mtime);
    return (NodeStatus){node == &nodes->root ? ROOT_NODE : GPOINTER_TO_SIZE(node), info,
                        valid_seconds(nodes->fs, entry)};
}

static char *path_locked(Nodes *nodes, NodeId id, const char *name, bool is_folder) {
    return g_strconcat(node_of(nodes, id)->path, name, is_folder ? "/" : "", NULL);
}

static void displace_locked(Nodes *nodes, const char *path) {
    void *node = NULL;
    if (g_hash_table_steal_extended(nodes->by_path, path, NULL, &node))
        g_hash_table_add(nodes->former, node);
}

static bool still_stands_for(const Node *node, const Entry *entry) {
    const Entry *had = &node->entry;
    if (node->retired || had->kind != entry->kind || had->lens != entry->lens)
        return false;
    /* Writers of one name share a node. They do not use the page cache. */
    return entry->kind == KIND_FILE || !entry->object || object_same(had->object, entry->object);
}

/* Releasing a file can wait for the store, so what a node gives up is cleared after the lock. */
static void swap_entry_locked(Node *node, const Entry *entry, Entry *before) {
    *before = node->entry;
    node->entry = (Entry){0};
    entry_assign(&node->entry, entry);
}

NodeStatus nodes_enter(Nodes *nodes, NodeId parent, const char *name, const Entry *entry) {
    g_auto(Entry) before = {0};
    LOCKED(&nodes->lock);
    g_autofree char *path = path_locked(nodes, parent, name, entry->kind == KIND_FOLDER);
    Node *node = g_hash_table_lookup(nodes->by_path, path);
    if (!node || !still_stands_for(node, entry)) {
        bool for_writer = node && node->retired;
        displace_locked(nodes, path);
        node = g_new(Node, 1);
        *node = (Node){
            .path = g_steal_pointer(&path), .uid = nodes->fs->options->uid, .uncached = for_writer};
        g_hash_table_insert(nodes->by_path, node->path, node);
    }
    swap_entry_locked(node, entry, &before);
    node->references++;
    return status_locked(nodes, node);
}

static Node *release(Nodes *nodes, NodeId id, uint64_t references) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    if (id == ROOT_NODE || (node->references -= references) > 0)
        return NULL;
    if (!g_hash_table_steal(nodes->former, node))
        g_hash_table_steal(nodes->by_path, node->path);
    return node;
}

void nodes_forget(Nodes *nodes, NodeId id, uint64_t references) {
    Node *node = release(nodes, id, references);
    if (node)
        node_free(node);
}

void nodes_get(Nodes *nodes, NodeId id, Entry *entry) {
    LOCKED(&nodes->lock);
    entry_assign(entry, &node_of(nodes, id)->entry);
}

NodeStatus nodes_status(Nodes *nodes, NodeId id) {
    LOCKED(&nodes->lock);
    return status_locked(nodes, node_of(nodes, id));
}

char *nodes_path(Nodes *nodes, NodeId id, const char *name) {
    LOCKED(&nodes->lock);
    return path_locked(nodes, id, name, false);
}

void nodes_set(Nodes *nodes, NodeId id, const Entry *entry) {
    g_auto(Entry) before = {0};
    LOCKED(&nodes->lock);
    swap_entry_locked(node_of(nodes, id), entry, &before);
}

NodeStatus nodes_set_owner(Nodes *nodes, NodeId id, uid_t uid) {
    LOCKED(&nodes->lock);
    node_of(nodes, id)->uid = uid;
    return status_locked(nodes, node_of(nodes, id));
}

void nodes_detach(Nodes *nodes, NodeId parent, const char *name, bool is_folder) {
    LOCKED(&nodes->lock);
    g_autofree char *path = path_locked(nodes, parent, name, is_folder);
    displace_locked(nodes, path);
}

void nodes_move(Nodes *nodes, NodeId parent, const char *name, NodeId new_parent,
                const char *new_name, const Entry *entry) {
    g_auto(Entry) before = {0};
    LOCKED(&nodes->lock);
    g_autofree char *from = path_locked(nodes, parent, name, false);
    void *found = NULL;
    if (!g_hash_table_steal_extended(nodes->by_path, from, NULL, &found))
        return;
    Node *node = found;
    g_free(node->path);
    node->path = path_locked(nodes, new_parent, new_name, false);
    displace_locked(nodes, node->path);
    g_hash_table_insert(nodes->by_path, node->path, node);
    swap_entry_locked(node, entry, &before);
}

bool nodes_begin_cached_read(Nodes *nodes, NodeId id) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    node->cached_readers += !node->uncached;
    return !node->uncached;
}

void nodes_end_cached_read(Nodes *nodes, NodeId id) {
    LOCKED(&nodes->lock);
    node_of(nodes, id)->cached_readers--;
}

bool nodes_begin_write(Nodes *nodes, NodeId id) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    node->retired |= node->cached_readers > 0;
    node->uncached |= node->cached_readers == 0;
    return node->cached_readers == 0;
}
