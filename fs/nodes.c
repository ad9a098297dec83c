#include "fs/nodes.h"

#include "core/sync.h"
#include "fs/appearance.h"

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
    bool doubted;
    bool retired; /* a writer needs another node for this name */
    GList idle;   /* in `idle_files`, if its data is set */
    double idle_since;
    Object *opened;
    double checked_at;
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
    object_assign(&node->opened, NULL);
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
        .last_id = root_node_of(fs) - 1,
        .by_id = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)node_free),
        .by_path = g_hash_table_new(g_str_hash, g_str_equal),
    };
    add_locked(nodes, g_strdup(""))->entry =
        (Entry){KIND_FOLDER, fs->lake ? LENS_PLAIN : LENS_BRIDGE, g_strdup("")};
    return nodes;
}

void nodes_free(Nodes *nodes) {
    g_hash_table_unref(nodes->by_path);
    g_hash_table_unref(nodes->by_id);
    g_free(nodes);
}

static NodeStatus status_locked(Nodes *nodes, const Node *node) {
    struct stat info = entry_stat(nodes->fs, &node->entry);
    info.st_ino = inode_of(nodes->fs, node->path);
    info.st_uid = node->uid;
    return (NodeStatus){node->id, info, entry_valid_seconds(nodes->fs, &node->entry)};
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
    if (entry->kind == KIND_FOLDER || !entry->object)
        return true;
    return object_same(had->object, entry->object) &&
           (had->object->mode & S_IFMT) == (entry->object->mode & S_IFMT);
}

/* What the node gives up is for the caller to clear after the lock. */
static void swap_entry_locked(Node *node, const Entry *entry, Entry *before) {
    *before = node->entry;
    node->entry = (Entry){0};
    entry_assign(&node->entry, entry);
}

NodeStatus nodes_enter(Nodes *nodes, NodeId parent, const char *name, const Entry *entry) {
    if (entry->source)
        return nodes_status(entry->source->nodes, root_node_of(entry->source));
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
    if (node && id != root_node_of(nodes->fs) && (node->references -= references) == 0)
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
    if (node->handles == 0)
        object_assign(&node->opened, NULL);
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

static void set_path_locked(Nodes *nodes, Node *node, char *path) {
    bool is_current = g_hash_table_lookup(nodes->by_path, node->path) == node;
    detach_locked(nodes, node);
    g_free(node->path);
    node->path = path;
    if (is_current)
        g_hash_table_replace(nodes->by_path, node->path, node);
}

/* Folders are renamed only where paths are keys. */
static void move_below_locked(Nodes *nodes, const char *from, const char *to) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, nodes->by_id);
    for (Node *node; g_hash_table_iter_next(&each, NULL, (void **)&node);) {
        if (!g_str_has_prefix(node->path, from))
            continue;
        set_path_locked(nodes, node, g_strconcat(to, node->path + strlen(from), NULL));
        entry_move(&node->entry, from, to);
    }
}

void nodes_move(Nodes *nodes, NodeId parent, const char *name, NodeId new_parent,
                const char *new_name, const Entry *entry) {
    g_auto(Entry) before = {0};
    LOCKED(&nodes->lock);
    bool is_folder = entry->kind == KIND_FOLDER;
    g_autofree char *from = path_locked(nodes, parent, name, is_folder);
    g_autofree char *to = path_locked(nodes, new_parent, new_name, is_folder);
    Node *node = g_hash_table_lookup(nodes->by_path, from);
    if (is_folder) {
        move_below_locked(nodes, from, to);
    } else if (node) {
        set_path_locked(nodes, node, g_steal_pointer(&to));
        swap_entry_locked(node, entry, &before);
    }
}

void nodes_note_opened(Nodes *nodes, NodeId id, Object *opened) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    object_assign(&node->opened, opened);
    node->checked_at = clock_now();
}

Object *nodes_take_due(Nodes *nodes, NodeId id, double seconds) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    if (!node->opened || clock_now() < node->checked_at + seconds)
        return NULL;
    node->checked_at = clock_now();
    return object_ref(node->opened);
}

void nodes_grow(Nodes *nodes, NodeId id, const Object *grown) {
    LOCKED(&nodes->lock);
    Entry *entry = &node_of(nodes, id)->entry;
    if (!entry->object || grown->size <= entry->object->size)
        return;
    g_autoptr(Object) shown =
        object_new(g_strdup(entry->path), grown->version, grown->size, grown->modified);
    shown->mode = entry->object->mode;
    object_assign(&entry->object, shown);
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

bool nodes_swap_doubt(Nodes *nodes, NodeId id, bool doubted) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    bool before = node->doubted;
    node->doubted = doubted;
    return before;
}

bool nodes_begin_write(Nodes *nodes, NodeId id) {
    LOCKED(&nodes->lock);
    Node *node = node_of(nodes, id);
    node->retired |= node->cached_readers > 0;
    node->uncached |= node->cached_readers == 0;
    return node->cached_readers == 0;
}
