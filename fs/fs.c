#include "fs/fs.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "core/io.h"
#include "core/log.h"
#include "fs/file.h"
#include "fs/folders.h"
#include "fs/nodes.h"
#include "fs/ops.h"
#include "fs/ownership.h"
#include "fs/recent.h"
#include "fs/unstored.h"
#include "fs/upkeep.h"
#include "fs/write_behind.h"

/* The kernel takes a larger read for the start of a sequence, wherever it is. */
#define KERNEL_READ_AHEAD_KIB "2048"
#define IDLE_THREADS 16

static void log_from_libfuse(enum fuse_log_level level, const char *format, va_list args)
    G_GNUC_PRINTF(2, 0);

static void log_from_libfuse(enum fuse_log_level level, const char *format, va_list args) {
    g_autofree char *text = g_strdup_vprintf(format, args);
    /* libfuse says this in pieces, and fs_new says it better. */
    if (strchr(text, '\n') && !strstr(text, "unknown option"))
        log_write(level <= FUSE_LOG_ERR ? LOG_ERR : LOG_INFO, "%s", g_strchomp(text));
}

static char *mount_options(const FsOptions *options) {
    char *text = NULL;
    g_autofree char *name = g_strconcat("fsname=", options->name, NULL);
    fuse_opt_add_opt_escaped(&text, name);
    fuse_opt_add_opt(&text, "subtype=" FS_TYPE);
    for (char **option = options->fuse_options; *option; option++) {
        fuse_opt_add_opt_escaped(&text, *option);
        /* Else everybody could write with the mount's credentials, whatever the modes say. */
        if (g_str_equal(*option, "allow_other"))
            fuse_opt_add_opt(&text, "default_permissions");
    }
    if (options->read_only)
        fuse_opt_add_opt(&text, "ro");
    return text;
}

Fs *fs_new(const FsOptions *options, GError **error) {
    g_autofree Fs *fs = g_new0(Fs, 1);
    g_autofree char *text = mount_options(options);
    struct fuse_args args = FUSE_ARGS_INIT(3, ((char *[]){FS_TYPE, "-o", text}));
    fuse_set_log_func(log_from_libfuse);
    fs->options = options;
    fs->session = fuse_session_new(&args, &fs_operations, sizeof fs_operations, fs);
    if (!fs->session) {
        g_autofree char *given = g_strjoinv(",", options->fuse_options);
        error_set(error, EINVAL, "unknown mount option in '%s'; see 'hourfs mount --help'", given);
        return NULL;
    }
    fuse_opt_free_args(&args);
    return g_steal_pointer(&fs);
}

void fs_free(Fs *fs) {
    fuse_session_destroy(fs->session);
    g_free(fs);
}

static void set_up(Fs *fs, Lake *lake) {
    fs->lake = lake;
    fs->mounted_at = time_now();
    fs->nodes = nodes_new(fs);
    fs->pending = pending_new();
    fs->folders = folders_new(fs);
    fs->unstored = unstored_new();
    fs->own = recent_new(OWNERSHIP_SECONDS, 1000000);
    fs->looked_up = recent_new(3600, 100000);
    fs->forgotten = recent_new(10, 100000);
    fs->read_by = recent_new(7 * 86400, 100000);
    fs->placeholders = recent_new(86400, 100000);
    fs->failed = recent_new(60, 100000);
    fs->promised = recent_new(3600, 100000);
    for (unsigned i = 0; i < NAME_LOCKS; i++)
        pthread_mutex_init(&fs->name_locks[i], NULL);
}

static void tear_down(Fs *fs) {
    g_clear_pointer(&fs->write_behind, write_behind_free);
    nodes_free(fs->nodes);
    pending_free(fs->pending);
    folders_free(fs->folders);
    unstored_free(fs->unstored);
    Recent *sets[] = {fs->own,          fs->looked_up, fs->forgotten, fs->read_by,
                      fs->placeholders, fs->failed,    fs->promised};
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
        recent_free(sets[i]);
}

typedef struct {
    const char *mountpoint;
    void (*ready)(void *data);
    void *data;
} Startup;

static void await_mount(void *data) {
    const Startup *startup = data;
    struct stat root;
    if (stat(startup->mountpoint, &root) != 0)
        return;
    /* Larger reads from the kernel cost less. Only root may ask for them. */
    g_autofree char *setting = g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb",
                                               major(root.st_dev), minor(root.st_dev));
    AUTO_CLOSE int fd = open(setting, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        io_write_at(fd, KERNEL_READ_AHEAD_KIB, strlen(KERNEL_READ_AHEAD_KIB), 0);
    startup->ready(startup->data);
}

static void serve(Fs *fs, Startup *startup) {
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    fuse_loop_cfg_set_max_threads(config, fs->options->threads);
    fuse_loop_cfg_set_idle_threads(config, IDLE_THREADS);
    Upkeep *upkeep = upkeep_start(fs, await_mount, startup);
    fuse_session_loop_mt(fs->session, config);
    fuse_session_unmount(fs->session);
    upkeep_stop(upkeep);
    fuse_loop_cfg_destroy(config);
}

/* Stores what was acknowledged, and aborts what was not. */
static bool drain(Fs *fs, GError **error) {
    g_autoptr(GPtrArray) files = pending_all(fs->pending);
    for (unsigned i = 0; i < files->len; i++)
        file_cut_off(files->pdata[i]);
    if (fs->write_behind)
        write_behind_sync(fs->write_behind, "", NULL);
    folders_write_markers(fs->folders, "", 0, NULL);
    g_autofree char *report = unstored_report(fs->unstored);
    return !*report || error_set(error, EIO, "not everything was stored: %s", g_strchomp(report));
}

static bool mount_and_serve(Fs *fs, Startup *startup, GError **error) {
    const char *journal_dir = fs->options->journal_dir;
    if (journal_dir && !(fs->write_behind = write_behind_new(fs, journal_dir, error)))
        return false;
    if (fuse_set_signal_handlers(fs->session) != 0 ||
        fuse_session_mount(fs->session, startup->mountpoint) != 0)
        return error_set(error, EIO,
                         "cannot mount at '%s'; this needs /dev/fuse, the fuse3 package and "
                         "write access to the mount point",
                         startup->mountpoint);
    serve(fs, startup);
    fuse_remove_signal_handlers(fs->session);
    return drain(fs, error);
}

bool fs_run(Fs *fs, Lake *lake, const char *mountpoint, void (*ready)(void *data), void *data,
            GError **error) {
    set_up(fs, lake);
    bool clean = mount_and_serve(fs, &(Startup){mountpoint, ready, data}, error);
    tear_down(fs);
    return clean;
}
