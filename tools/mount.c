#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "fs/fs.h"
#include "tools/commands.h"
#include "tools/daemon.h"
#include "tools/mountpoint.h"
#include "tools/source.h"

/* Each FUSE thread has a buffer of 1 MiB. */
#define MEMORY_PER_THREAD (4 * MIB)
#define FEWEST_THREADS 16
#define MOST_THREADS 256

static bool is_below(const char *path, const char *folder) {
    g_autofree char *inner = mountpoint_resolve(path), *outer = mountpoint_resolve(folder);
    g_autofree char *prefix = g_build_filename(outer, "/", NULL);
    return g_str_has_prefix(inner, prefix);
}

/* The daemon would wait for itself if it used a path through its own mount. */
static bool check_outside(const char *path, const char *what, const char *mountpoint,
                          GError **error) {
    g_autofree char *resolved = path ? mountpoint_resolve(path) : NULL;
    return !path || !(is_below(path, mountpoint) || g_str_equal(resolved, mountpoint)) ||
           error_set(error, EINVAL, "%s must lie outside the mount point", what);
}

static bool check_mountpoint(const char *mountpoint, const char *url, const Options *options,
                             GError **error) {
    struct stat info;
    if (mountpoint_is_hourfs(mountpoint))
        return error_set(error, EBUSY, "'%s' is mounted already; run 'hourfs unmount' on it first",
                         mountpoint);
    if (stat(mountpoint, &info) != 0)
        return errno == ENOENT
                   ? error_set(error, ENOENT,
                               "the mount point '%s' does not exist; create it first", mountpoint)
                   : error_from_errno(error, "cannot use the mount point '%s'", mountpoint);
    if (!S_ISDIR(info.st_mode))
        return error_set(error, ENOTDIR, "the mount point '%s' is not a folder", mountpoint);
    if (source_local_folder(url) && is_below(mountpoint, source_local_folder(url)))
        return error_set(error, EINVAL, "the mount point must lie outside the source");
    g_autofree char *temp_folder = source_temp_folder();
    return check_outside(options->write_behind, "the --write-behind folder", mountpoint, error) &&
           check_outside(temp_folder, "TMPDIR", mountpoint, error) &&
           check_outside(g_get_user_state_dir(), "XDG_STATE_HOME", mountpoint, error);
}

static void tune_process(void) {
    /* An arena for each thread would multiply what freed memory lingers. */
    mallopt(M_ARENA_MAX, 4);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void on_ready(void *daemon) {
    if (daemon)
        daemon_ready(daemon);
}

Status command_mount(const Options *options, GError **error) {
    const char *url = options->arguments->pdata[0];
    g_autofree char *mountpoint = mountpoint_resolve(options->arguments->pdata[1]);
    FsOptions fs_options = {
        .name = url,
        .read_only = options->read_only,
        .allow_delete = options->allow_delete,
        .stored_mtime = options->stored_mtime,
        .journal_dir = options->write_behind,
        .uid = options->uid == UNSET ? getuid() : (uid_t)options->uid,
        .gid = options->gid == UNSET ? getgid() : (gid_t)options->gid,
        .umask = (mode_t)options->umask,
        .threads = CLAMP(options->memory / MEMORY_PER_THREAD, FEWEST_THREADS, MOST_THREADS),
        .fuse_options = (char **)options->fuse_options->pdata,
    };
    if (options->read_only && options->write_behind) {
        error_set(error, EINVAL, "--read-only and --write-behind exclude each other");
        return STATUS_USAGE;
    }
    g_auto(Source) source = {0};
    g_autoptr(Fs) fs =
        source_prepare(&source, url, options, error) ? fs_new(&fs_options, error) : NULL;
    if (!fs)
        return STATUS_USAGE;

    Daemon daemon;
    tune_process();
    if (options->verbose)
        log_show_debug();
    bool done =
        check_mountpoint(mountpoint, url, options, error) &&
        (!options->log_file || log_to_file(options->log_file, error)) &&
        (options->foreground || daemon_fork(&daemon, error)) &&
        source_connect(&source, url, options, error) &&
        fs_run(fs, source.lake, mountpoint, on_ready, options->foreground ? NULL : &daemon, error);
    return done ? STATUS_DONE : STATUS_FAILED;
}
