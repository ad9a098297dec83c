#include "fs/sources.h"

#include "core/log.h"
#include "core/sync.h"
#include "fs/edits.h"
#include "fs/file.h"
#include "fs/folders.h"
#include "fs/nodes.h"
#include "fs/ownership.h"
#include "fs/recent.h"
#include "fs/unstored.h"
#include "fs/write_behind.h"

#define JUST_WRITTEN_SECONDS 3.0

Fs *fs_new(Session *session, const char *name, Lake *lake) {
    Fs *fs = g_new0(Fs, 1);
    fs->session = session;
    fs->options = session->options;
    fs->name = name;
    fs->number = session->all->len;
    fs->lake = lake;
    fs->mounted_at = time_now();
    fs->nodes = nodes_new(fs);
    fs->pending = pending_new();
    fs->edits = lake && lake->store->in_place ? edits_new() : NULL;
    fs->folders = folders_new(fs);
    fs->unstored = unstored_new();
    fs->own = recent_new(OWNERSHIP_SECONDS, 1000000);
    fs->own_links = recent_new(365 * 86400, 1000000);
    fs->looked_up = recent_new(3600, 100000);
    fs->forgotten = recent_new(10, 100000);
    fs->read_by = recent_new(7 * 86400, 100000);
    fs->placeholders = recent_new(86400, 100000);
    fs->failed = recent_new(60, 100000);
    fs->promised = recent_new(3600, 100000);
    pthread_mutex_init(&fs->gathering, NULL);
    for (unsigned i = 0; i < NAME_LOCKS; i++)
        pthread_mutex_init(&fs->name_locks[i], NULL);
    return fs;
}

bool fs_start(Fs *fs, GError **error) {
    if (!fs->options->journal_dir || fs->edits)
        return true;
    g_autofree char *directory = g_build_filename(fs->options->journal_dir, fs->name, NULL);
    fs->write_behind = write_behind_new(fs, directory, error);
    return fs->write_behind != NULL;
}

static bool sync_source(Fs *fs, const char *folder, GError **error) {
    g_autofree char *dataset = lake_dataset_of(fs->lake, folder);
    return (!fs->write_behind || write_behind_sync(fs->write_behind, dataset, error)) &&
           folders_write_markers(fs->folders, folder, 0, error);
}

bool fs_sync(Fs *fs, const char *folder, GError **error) {
    if (fs->lake)
        return sync_source(fs, folder, error);
    bool synced = true;
    for (unsigned i = 0; i < fs->session->sources->len; i++)
        synced &= sync_source(fs->session->sources->pdata[i], "", synced ? error : NULL);
    return synced;
}

void fs_drain(Fs *fs) {
    g_autoptr(GPtrArray) files = pending_all(fs->pending);
    for (unsigned i = 0; i < files->len; i++)
        file_cut_off(files->pdata[i]);
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func((GDestroyNotify)edit_unref);
    if (fs->edits)
        edits_collect(fs->edits, "", edits);
    for (unsigned i = 0; i < edits->len; i++)
        edit_cut_off(edits->pdata[i]);
    if (fs->write_behind)
        write_behind_sync(fs->write_behind, "", NULL);
    folders_write_markers(fs->folders, "", 0, NULL);
}

void fs_free(Fs *fs) {
    g_clear_pointer(&fs->write_behind, write_behind_free);
    nodes_free(fs->nodes);
    pending_free(fs->pending);
    g_clear_pointer(&fs->edits, edits_free);
    folders_free(fs->folders);
    unstored_free(fs->unstored);
    Recent *sets[] = {fs->own,     fs->own_links,    fs->looked_up, fs->forgotten,
                      fs->read_by, fs->placeholders, fs->failed,    fs->promised};
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
        recent_free(sets[i]);
    g_free(fs);
}

char *fs_full_path(const Fs *fs, const char *path) {
    return g_strconcat("/", fs->name ? fs->name : "", fs->name ? "/" : "", path, NULL);
}

void fs_log(const Fs *fs, int level, const char *path, const char *message) {
    g_autofree char *full = path ? fs_full_path(fs, path) : NULL;
    log_about(level, full, "%s%s%s", fs->name ? fs->name : "", fs->name ? ": " : "", message);
}

Backlog session_backlog(const Session *session, unsigned source) {
    const Fs *fs = session->sources->pdata[source];
    Backlog backlog = {.unstored_files = unstored_count(fs->unstored)};
    if (fs->write_behind)
        write_behind_measure(fs->write_behind, &backlog);
    return backlog;
}

Fs *session_find(const Session *session, const char *name) {
    for (unsigned i = 0; i < session->sources->len; i++)
        if (g_str_equal(((Fs *)session->sources->pdata[i])->name, name))
            return session->sources->pdata[i];
    return NULL;
}

bool session_is_writing(const Session *session) {
    for (unsigned i = 0; i < session->sources->len; i++) {
        const Fs *fs = session->sources->pdata[i];
        if (fs->committing > 0 || clock_now() < fs->last_write + JUST_WRITTEN_SECONDS)
            return true;
    }
    return false;
}

char *session_report(const Session *session) {
    GString *report = g_string_new(NULL);
    for (unsigned i = 0; i < session->sources->len; i++) {
        const Fs *fs = session->sources->pdata[i];
        unstored_report(fs->unstored, fs->name, report);
    }
    return g_string_free(report, false);
}
