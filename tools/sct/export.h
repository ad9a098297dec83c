/* The folders and files of an export as the agents wrote them: without the partitions that a mount
 * adds, and with the newest landing of each name. */
#pragma once

#include "tools/sct/shelf.h"

#define UNIT_MANIFEST "unit.manifest"

typedef struct {
    Object *object; /* with its real key */
    int64_t rank;
    uint32_t variant;
    char *text; /* of a stats file or a unit's manifest; NULL with a failure */
    GError *failure;
} ExportFile;

typedef struct Folder Folder;
struct Folder {
    char *path;
    const char *name; /* with no slash */
    Folder *parent;
    GHashTable *files; /* by name */
    GPtrArray *subfolders;
    ExportFile *stats, *manifest; /* among the files, or NULL */
    char *failure;                /* why some of it could not be listed */
};

typedef struct Export Export;

/* `name` is that of the top folder, which may itself be a task. */
Export *export_read(const Shelf *shelf, const char *name, const Partitioning *partitioning,
                    GError **error);
void export_free(Export *export);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Export, export_free)

/* Sorted by path. */
const GPtrArray *export_folders(const Export *export);
/* The N of unit_N, or -1. */
int64_t unit_number(const char *name);
/* The length of a folder's path without the partition, or the start of one, that it ends in. */
size_t length_without_partition(const Partitioning *partitioning, const char *path,
                                PartitionMatch *match);
