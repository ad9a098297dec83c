#include "fs/appearance.h"

#include "fs/edit.h"
#include "fs/file.h"

#define FOLDER_VALID_SECONDS 5.0
/* cp and others size their buffers by this, and it is the most that one request carries. */
#define PREFERRED_IO_BYTES MIB

/* A name that a change under another name can alter must be looked up each time. */
double entry_valid_seconds(const Fs *fs, const Entry *entry) {
    if (!fs->lake)
        return FOLDER_VALID_SECONDS;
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

static mode_t mode_of(const Fs *fs, const Entry *entry) {
    mode_t kept = entry->edit ? entry->edit->mode : entry->object ? entry->object->mode : 0;
    /* Files show as ours, so a server's set-id bits would give our rights to a copy of its file. */
    if (kept)
        return S_ISDIR(kept) ? kept : kept & ~(mode_t)(S_ISUID | S_ISGID);
    bool read_only = entry->lens == LENS_BY_HOUR || entry->lens == LENS_BRIDGE;
    mode_t permitted = ~fs->options->umask & (read_only ? 0555 : 0777);
    return entry->kind == KIND_FOLDER ? S_IFDIR | permitted
           : entry->kind == KIND_NOW  ? S_IFLNK | 0777
                                      : S_IFREG | (permitted & 0666);
}

struct stat entry_stat(const Fs *fs, const Entry *entry) {
    struct stat info = {
        .st_mode = mode_of(fs, entry),
        .st_nlink = 1, /* for a folder: its number of subfolders is not known */
        .st_gid = fs->options->gid,
        .st_blksize = PREFERRED_IO_BYTES,
    };
    int64_t mtime = fs->mounted_at;
    if (entry->file) {
        info.st_size = (off_t)entry->file->size;
        mtime = entry->file->mtime;
    } else if (entry->edit) {
        info.st_size = (off_t)entry->edit->size;
        mtime = entry->edit->mtime;
    } else if (entry->object) {
        bool as_given = entry->kind == KIND_LANDING || fs->options->stored_mtime;
        info.st_size = (off_t)entry->object->size;
        mtime = as_given ? object_mtime(entry->object) : entry->object->modified;
    }
    info.st_blocks = (info.st_size + 511) / 512;
    info.st_atim = info.st_ctim = info.st_mtim = time_to_timespec(mtime);
    return info;
}
