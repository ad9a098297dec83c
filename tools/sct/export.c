#include "tools/sct/export.h"

#include "core/workers.h"
#include "tools/progress.h"

/* Fewer than a mount has threads, so that the walk goes on beside them. */
#define READERS 48
#define LARGEST_JSON (16 * MIB)
/* The walk stays this near the reads, so that a mount still has their folders listed. */
#define MOST_UNREAD 4000

struct Export {
    const Shelf *shelf;
    const Partitioning *partitioning;
    GHashTable *by_path;
    GPtrArray *folders, *files;
    GStringChunk *names;
    Workers *readers;
    Progress *progress;
    atomic_uint unread;
};

typedef struct {
    Export *export;
    ExportFile *file;
} Read;

static void file_free(void *data) {
    g_autofree ExportFile *file = data;
    object_unref(file->object);
    g_free(file->text);
    g_clear_error(&file->failure);
}

static void folder_free(void *data) {
    g_autofree Folder *folder = data;
    g_free(folder->path);
    g_free(folder->failure);
    g_hash_table_unref(folder->files);
    g_ptr_array_unref(folder->subfolders);
}

static Folder *add_folder(Export *export, const char *path, const char *name, Folder *parent) {
    Folder *folder = g_new(Folder, 1);
    *folder = (Folder){g_strdup(path), name, parent, g_hash_table_new(g_str_hash, g_str_equal),
                       g_ptr_array_new()};
    g_hash_table_insert(export->by_path, folder->path, folder);
    g_ptr_array_add(export->folders, folder);
    if (parent)
        g_ptr_array_add(parent->subfolders, folder);
    return folder;
}

static Folder *folder_at(Export *export, const char *path) {
    Folder *folder = g_hash_table_lookup(export->by_path, path);
    if (folder)
        return folder;
    folder = g_hash_table_lookup(export->by_path, "");
    for (const char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        g_autofree char *above = g_strndup(path, (size_t)(slash + 1 - path));
        Folder *known = g_hash_table_lookup(export->by_path, above);
        folder = known ? known
                       : add_folder(export, above,
                                    g_string_chunk_insert_len(export->names, name, slash - name),
                                    folder);
    }
    return folder;
}

int64_t unit_number(const char *name) {
    guint64 number;
    bool is_unit =
        g_ascii_strncasecmp(name, "unit_", strlen("unit_")) == 0 &&
        g_ascii_string_to_unsigned(name + strlen("unit_"), 10, 0, INT32_MAX, &number, NULL);
    return is_unit ? (int64_t)number : -1;
}

size_t length_without_partition(const Partitioning *partitioning, const char *path,
                                PartitionMatch *match) {
    for (const char *at = path; (at = partitioning_find(partitioning, at, match));
         at += match->length)
        if (!at[match->length])
            return (size_t)(at - path);
    *match = (PartitionMatch){0};
    return strlen(path);
}

static void read_file(void *data) {
    g_autofree Read *read = data;
    ExportFile *file = read->file;
    file->text = shelf_read(read->export->shelf, file->object, LARGEST_JSON, &file->failure);
    progress_add(read->export->progress, 1, 0);
    read->export->unread--;
}

static void read_soon(Export *export, ExportFile *file) {
    while (export->unread > MOST_UNREAD)
        future_sleep(0.005, NULL);
    export->unread++;
    progress_expect(export->progress, 1);
    workers_add(export->readers, read_file, g_memdup2(&(Read){export, file}, sizeof(Read)));
}

static bool is_stats_of(const Folder *folder, const char *name) {
    size_t length = strlen(folder->name);
    return g_ascii_strncasecmp(name, folder->name, length) == 0 &&
           g_ascii_strcasecmp(name + length, ".json") == 0;
}

static void add_file(Export *export, Folder *folder, const Object *item, PartitionMatch match) {
    /* As in a mount, a file at the very path comes before any landing. */
    ExportFile found = {.rank = match.levels > 0 ? match.rank : INT64_MAX, .variant = 1};
    g_autofree char *name = match.levels > 0 ? variant_parse(key_name(item->key), &found.variant)
                                             : g_strdup(key_name(item->key));
    const ExportFile *other = g_hash_table_lookup(folder->files, name);
    if (other &&
        (other->rank != found.rank ? other->rank > found.rank : other->variant >= found.variant))
        return;
    found.object = object_copy(item);
    ExportFile *file = g_memdup2(&found, sizeof found);
    g_ptr_array_add(export->files, file);
    g_hash_table_insert(folder->files, g_string_chunk_insert_const(export->names, name), file);
    bool is_unit = unit_number(folder->name) >= 0;
    if (is_unit ? g_ascii_strcasecmp(name, UNIT_MANIFEST) != 0 : !is_stats_of(folder, name))
        return;
    *(is_unit ? &folder->manifest : &folder->stats) = file;
    read_soon(export, file);
}

static void take_item(void *data, const Object *item, const GError *failure) {
    Export *export = data;
    g_autofree char *path = key_folder(item->key);
    PartitionMatch match;
    path[length_without_partition(export->partitioning, path, &match)] = '\0';
    Folder *folder = folder_at(export, path);
    if (failure && !folder->failure)
        folder->failure = g_strdup_printf("'%s' cannot be listed: %s", item->key, failure->message);
    else if (!key_is_folder(item->key))
        add_file(export, folder, item, match);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp((*(Folder *const *)a)->path, (*(Folder *const *)b)->path);
}

Export *export_read(const Shelf *shelf, const char *name, const Partitioning *partitioning,
                    GError **error) {
    g_autoptr(Progress) progress = progress_start("files read", 0, 0);
    g_autoptr(Export) export = g_new(Export, 1);
    *export = (Export){shelf,
                       partitioning,
                       g_hash_table_new(g_str_hash, g_str_equal),
                       g_ptr_array_new_with_free_func(folder_free),
                       g_ptr_array_new_with_free_func(file_free),
                       g_string_chunk_new(4096),
                       workers_new("reader", READERS),
                       progress};
    add_folder(export, "", g_string_chunk_insert(export->names, name), NULL);
    bool walked = shelf_walk(shelf, take_item, export, error);
    workers_free(export->readers);
    g_ptr_array_sort(export->folders, compare_paths);
    return walked ? g_steal_pointer(&export) : NULL;
}

void export_free(Export *export) {
    g_hash_table_unref(export->by_path);
    g_ptr_array_unref(export->folders);
    g_ptr_array_unref(export->files);
    g_string_chunk_free(export->names);
    g_free(export);
}

const GPtrArray *export_folders(const Export *export) {
    return export->folders;
}
