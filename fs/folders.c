#include "fs/folders.h"

#include "core/log.h"
#include "core/sync.h"
#include "fs/ownership.h"
#include "fs/paths.h"
#include "fs/pending.h"
#include "fs/recent.h"
#include "fs/sources.h"
#include "fs/unstored.h"

#define MARKER_THREADS 32

typedef struct {
    double since;
    bool surely_empty;
} Unmarked;

struct Folders {
    Fs *fs;
    pthread_mutex_t marking; /* held across requests, so that no marker lands after a removal */
    pthread_mutex_t lock;
    GTree *unmarked;
};

Folders *folders_new(Fs *fs) {
    Folders *folders = g_new(Folders, 1);
    *folders = (Folders){fs, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                         g_tree_new_full(path_compare, NULL, g_free, g_free)};
    return folders;
}

void folders_free(Folders *folders) {
    g_tree_unref(folders->unmarked);
    g_free(folders);
}

static void add(Folders *folders, const char *folder, bool surely_empty) {
    Unmarked *unmarked = g_new(Unmarked, 1);
    *unmarked = (Unmarked){clock_now(), surely_empty};
    folders->fs->last_write = unmarked->since;
    LOCKED(&folders->lock);
    g_tree_insert(folders->unmarked, g_strdup(folder), unmarked);
}

static void drop(Folders *folders, const char *folder) {
    LOCKED(&folders->lock);
    g_tree_remove(folders->unmarked, folder);
}

bool folders_make(Folders *folders, const char *folder, GError **error) {
    Lake *lake = folders->fs->lake;
    if (!lake->store->ops->check_key(lake->store, folder, error))
        return false;
    lake_note_new_folder(lake, folder);
    ownership_claim_folder(folders->fs, folder);
    add(folders, folder, true);
    return true;
}

void folders_keep(Folders *folders, const char *folder) {
    Store *store = folders->fs->lake->store;
    if (*folder && !store->real_folders && store->ops->check_key(store, folder, NULL))
        add(folders, folder, false);
}

void folders_note_stored(Folders *folders, const char *key) {
    for (const char *slash = key; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *folder = g_strndup(key, (size_t)(slash + 1 - key));
        drop(folders, folder);
    }
}

bool folders_has(Folders *folders, const char *folder) {
    LOCKED(&folders->lock);
    return path_tree_first(folders->unmarked, folder, folder) != NULL;
}

void folders_list(Folders *folders, const char *folder, GHashTable *names) {
    LOCKED(&folders->lock);
    path_tree_list(folders->unmarked, folder, NULL, names);
}

static bool has_subfolder_locked(Folders *folders, const char *folder) {
    GTreeNode *next = g_tree_upper_bound(folders->unmarked, folder);
    return next && g_str_has_prefix(g_tree_node_key(next), folder);
}

static bool has_unstored_content(Folders *folders, const char *folder) {
    if (pending_any_below(folders->fs->pending, folder))
        return true;
    LOCKED(&folders->lock);
    return has_subfolder_locked(folders, folder);
}

bool folders_remove(Folders *folders, const char *folder, GError **error) {
    Fs *fs = folders->fs;
    Store *store = fs->lake->store;
    LOCKED(&folders->marking);
    FolderState state = has_unstored_content(folders, folder) ? FOLDER_OCCUPIED : FOLDER_ABSENT;
    if (!store->ops->check_key(store, folder, error) ||
        (state == FOLDER_ABSENT && !catalog_knows_as_absent(fs->lake->catalog, folder) &&
         !store_probe_folder(store, folder, &state, error)))
        return false;
    if (state == FOLDER_OCCUPIED)
        return error_set(error, ENOTEMPTY, "it is not empty");
    if (state == FOLDER_EMPTY &&
        (!ownership_check_folder(fs, folder, error) || !lake_remove(fs->lake, folder, NULL, error)))
        return false;
    lake_note(fs->lake, folder, NULL);
    recent_remove(fs->promised, key_hash(folder));
    unstored_remove(fs->unstored, folder);
    drop(folders, folder);
    g_autofree char *parent = key_parent(folder);
    folders_keep(folders, parent);
    return true;
}

typedef struct {
    char *folder;
    bool surely_empty;
    GError *failure;
} Marking;

static void marking_free(void *data) {
    Marking *marking = data;
    g_clear_error(&marking->failure);
    g_free(marking->folder);
    g_free(marking);
}

static bool put_marker(Fs *fs, const char *folder, GError **error) {
    g_autofree char *token = g_uuid_string_random();

    g_autoptr(GError) failure = NULL;
    Target target = {.key = folder, .token = token, .given_mtime = NO_TIME};
    g_autoptr(Object) marker = put_text(&fs->lake->config.transfers, &target, "", &failure);
    if (marker)
        ownership_claim_folder(fs, folder);
    return marker || error_code(failure) == EEXIST || error_copy(error, failure);
}

static void mark(void *item, void *data) {
    Marking *marking = item;
    Folders *folders = data;
    Fs *fs = folders->fs;
    FolderState state = FOLDER_ABSENT;
    if ((marking->surely_empty ||
         store_probe_folder(fs->lake->store, marking->folder, &state, &marking->failure)) &&
        (state != FOLDER_ABSENT || put_marker(fs, marking->folder, &marking->failure))) {
        g_autoptr(Object) folder = object_new(g_strdup(marking->folder), "", 0, 0);
        lake_note(fs->lake, marking->folder, folder);
        folders_note_stored(folders, marking->folder);
        return;
    }
    error_prefix(&marking->failure, "cannot store the empty folder '%s': ", marking->folder);
    fs_log(fs, LOG_ERR, marking->folder, marking->failure->message);
    unstored_add(fs->unstored, marking->folder, marking->failure);
    drop(folders, marking->folder);
}

/* Only the deepest need a marker: it implies the folders above it. */
static GPtrArray *find_due(Folders *folders, const char *top, double age) {
    GPtrArray *due = g_ptr_array_new_with_free_func(marking_free);
    LOCKED(&folders->lock);
    for (GTreeNode *node = path_tree_first(folders->unmarked, top, top);
         node && g_str_has_prefix(g_tree_node_key(node), top); node = g_tree_node_next(node)) {
        const char *folder = g_tree_node_key(node);
        const Unmarked *unmarked = g_tree_node_value(node);
        if (unmarked->since + age > clock_now() || has_subfolder_locked(folders, folder))
            continue;
        Marking *marking = g_new(Marking, 1);
        *marking = (Marking){g_strdup(folder), unmarked->surely_empty, NULL};
        g_ptr_array_add(due, marking);
    }
    return due;
}

bool folders_write_markers(Folders *folders, const char *folder, double age, GError **error) {
    LOCKED(&folders->marking);
    g_autoptr(GPtrArray) due = find_due(folders, folder, age);
    for (unsigned i = due->len; i-- > 0;)
        if (pending_any_below(folders->fs->pending, ((Marking *)due->pdata[i])->folder))
            g_ptr_array_remove_index_fast(due, i);
    parallel_for_each(due, MARKER_THREADS, mark, folders);
    for (unsigned i = 0; i < due->len; i++)
        if (((Marking *)due->pdata[i])->failure)
            return error_copy(error, ((Marking *)due->pdata[i])->failure);
    return true;
}
