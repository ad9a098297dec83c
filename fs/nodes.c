#include "fs/nodes.h"

#include "core/sync.h"
#include "fs/file.h"

#define FILE_VALID_SECONDS 1.0
#define FOLDER_VALID_SECONDS 5.0
/* cp and others size their buffers by this, and it is the most that one request carries. */
#define PREFERRED_IO_BYTES MIB

/* The kernel lets go of inodes only when memory is short, so nodes are dropped without it. It then
 * asks by name before it uses one again, as long as what it was told has expired. */
#define IDLE_FILES_KEPT 2000
#define IDLE_SECONDS (2 * FILE_VALID_SECONDS)

typedef struct {
    NodeId id;
    char *path;
    Entry entry;
    uint64_t references;
    unsigned handles, cached_readers;
    uid_t uid;
    bool uncached; /* it is written to, or about to be */
    bool retired;  /* a writer needs another node for this name */
    GList idle;    /* in `idle_files`, if its data is set */
    double idle_since;
} Node;

struct Nodes {
    Fs *fs;
    pthread_mutex_t lock;
    NodeId last_id;
    GHashTable *by_id;
    GHashTable *by_path; /* the current node of each path */
    GQueue idle_files;   /* that are not open, the longest unused first */
};

static Node *node_of(Nodes *nodes, NodeId id) {
    return g_hash_table_lookup(nodes->by_id, GSIZE_TO_POINTER(id));
}

static void node_free(Node *node) {
    entry_clear(&node->entry);
    g_free(node->path);
    g_free(node);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_free)

/* Takes over `path`, from any node that has it. */
static Node *add_locked(Nodes *nodes, char *path) {
    Node *node = g_new(Node, 1);
    *node = (Node){.id = ++nodes->last_id, .path = path, .uid = nodes->fs->options->uid};
    g_hash_table_insert(nodes->by_id, GSIZE_TO_POINTER(node->id), node);
    g_hash_table_replace(nodes->by_path, path, node);
    return node;
}

static void detach_locked(Nodes *nodes, const Node *node) {
    if (g_hash_table_lookup(nodes->by_path, node->path) == node)
        g_hash_table_remove(nodes->by_path, node->path);
}

static void set_idle_locked(Nodes *nodes, Node *node, bool idle) {
    if (node->idle.data)
        g_queue_unlink(&nodes->idle_files, &node->idle);
    node->idle.data = idle && node->entry.kind != KIND_FOLDER ? node : NULL;
    node->idle_since = clock_now();
    if (node->idle.data)
        g_queue_push_tail_link(&nodes->idle_files, &node->idle);
}

/* Releasing a file can wait for the store, so the caller frees the node after the lock. */
static Node *take_locked(Nodes *nodes, Node *node) {
    set_idle_locked(nodes, node, false);
    detach_locked(nodes, node);
    g_hash_table_steal(nodes->by_id, GSIZE_TO_POINTER(node->id));
    return node;
}

static Node *take_surplus_locked(Nodes *nodes) {
    Node *oldest = g_queue_peek_head(&nodes->idle_files);
    bool surplus = nodes->idle_files.length > IDLE_FILES_KEPT &&
                   clock_now() > oldest->idle_since + IDLE_SECONDS;
    return surplus ? take_locked(nodes, oldest) : NULL;
}

Nodes *nodes_new(Fs *fs) {
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){
        .fs = fs,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .last_id = ROOT_NODE - 1,
        .by_id = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)node_free),
        .by_path = g_hash_table_new(g_str_hash, g_str_equal),
    };
    add_locked(nodes, g_strdup(""))->entry = (Entry){.kind = KIND_FOLDER, .path = g_strdup("")};
    return nodes;
}

void nodes_free(Nodes *nodes) {
    g_hash_table_unref(nodes->by_path);
    g_hash_table_unref(nodes->by_id);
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
    return (NodeStatus){node->id, info, valid_seconds(nodes->fs, entry)};
}

/* The kernel holds on to the folders that it asks about, and those are never dropped. */
static char *path_locked(Nodes *nodes, NodeId id, const char *name, bool is_folder) {
    const Node *node = node_of(nodes, id);
    return g_strconcat(node ? node->path : "", name, is_folder ? "/" : "", NULL);
}

static bool still_stands_for(const Node *node, const Entry *entry) {
    const Entry *had = &node->entry;
    if (node->retired || had->kind != entry->kind || had->lens != entry->lens)
        return false;
    /* Writers of one name share a node. They do not use the page cache. */
    return entry->kind == KIND_FILE || !entry->object || object_same(had->object, entry->object);
}

/* What the node gives up is for the caller to clear after the lock. */
static void swap_entry_locked(Node *node, const Entry *entry, Entry *before) {
    *before = node->entry;
    node->entry = (Entry){0};
    entry_assign(&node->entry, entry);
}

NodeStatus nodes_enter(Nodes *nodes, NodeId parent, const char *name, const Entry *entry) {
    g_auto(Entry) before = {0};
    g_autoptr(Node) surplus = NULL;
    LOCKED(&nodes->lock);
    g_autofree char *path = path_locked(nodes, parent, name, entry->kind == KIND_FOLDER);
    Node *node = g_hash_table_lookup(nodes->by_path, path);
    if (!node || !still_stands_for(node, entry)) {
        bool for_writer = node && node->retired;
        node = add_locked(nodes, g_steal_pointer(&path));
        node->uncached = for_writer;
    }
    swap_entry_locked(node, entry, &before);
    node->references++;
    set_idle_locked(nodes, node, node->handles == 0);
    surplus = take_surplus_locked(nodes);
    return status_locked(nodes, node);
}

void nodes_forget(Nodes *nodes, NodeId id, uint64_t references) {
    g_autoptr(Node) forgotten = NULL;
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    if (node && id != ROOT_NODE && (node->references -= references) == 0)
        forgotten = take_locked(nodes, node);
}

bool nodes_pin(Nodes *nodes, NodeId id, GError **error) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    if (!node)
        return error_set(error, ESTALE, "the name has to be looked up again");
    node->handles++;
    set_idle_locked(nodes, node, false);
    return true;
}

void nodes_unpin(Nodes *nodes, NodeId id) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    set_idle_locked(nodes, node, --node->handles == 0);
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
    g_hash_table_remove(nodes->by_path, path);
}

void nodes_move(Nodes *nodes, NodeId parent, const char *name, NodeId new_parent,
                const char *new_name, const Entry *entry) {
    g_auto(Entry) before = {0};
    LOCKED(&nodes->lock);
    g_autofree char *from = path_locked(nodes, parent, name, false);
    Node *node = g_hash_table_lookup(nodes->by_path, from);
    if (!node)
        return;
    detach_locked(nodes, node);
    g_free(node->path);
    node->path = path_locked(nodes, new_parent, new_name, false);
    g_hash_table_replace(nodes->by_path, node->path, node);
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
