#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "core/sync.h"
#include "fs/fs.h"
#include "tools/commands.h"
#include "tools/daemon.h"
#include "tools/mountpoint.h"
#include "tools/status/channel.h"
#include "tools/status/survey.h"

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

static bool check_mountpoint(const char *mountpoint, const Sources *sources, GError **error) {
    const Options *options = sources->options;
    struct stat info;
    if (mountpoint_find(mountpoint, NULL, NULL))
        return error_set(error, EBUSY, "'%s' is mounted already; run 'hourfs unmount' on it first",
                         mountpoint);
    if (stat(mountpoint, &info) != 0)
        return errno == ENOENT
                   ? error_set(error, ENOENT,
                               "the mount point '%s' does not exist; create it first", mountpoint)
                   : error_from_errno(error, "cannot use the mount point '%s'", mountpoint);
    if (!S_ISDIR(info.st_mode))
        return error_set(error, ENOTDIR, "the mount point '%s' is not a folder", mountpoint);
    for (unsigned i = 0; i < sources->list->len; i++) {
        const char *folder = source_local_folder(sources->list->pdata[i]);
        if (folder && is_below(mountpoint, folder))
            return error_set(error, EINVAL, "the mount point must lie outside the source");
    }
    g_autofree char *temp_folder = source_temp_folder();
    return check_outside(options->write_behind, "the --write-behind folder", mountpoint, error) &&
           check_outside(temp_folder, "TMPDIR", mountpoint, error) &&
           check_outside(g_get_user_state_dir(), "XDG_STATE_HOME", mountpoint, error);
}

typedef struct {
    Survey survey;
    Daemon *daemon; /* NULL in the foreground */
    Channel *status;
} Service;

static void on_ready(void *data) {
    Service *service = data;
    g_autoptr(GError) failure = NULL;
    service->status =
        channel_open(service->survey.mountpoint, survey_describe, &service->survey, &failure);
    if (failure)
        log_warning("'hourfs status' will not work: %s", failure->message);
    if (service->daemon)
        daemon_ready(service->daemon);
    else
        daemon_notify_ready();
}

static void on_gone(void *service) {
    g_clear_pointer(&((Service *)service)->status, channel_close);
}

/* Takes NAME=SOURCE, or a SOURCE that is the only one. */
static bool add_source(Sources *sources, const char *word, bool alone, GError **error) {
    size_t length = strcspn(word, "=:");
    if (word[length] != '=' && !alone)
        return error_set(error, EINVAL, "with several sources, each is written NAME=SOURCE");
    if (word[length] != '=')
        return sources_add(sources, NULL, word, error);
    g_autofree char *name = g_strndup(word, length);
    if (strchr(name, '/') || !key_segment_is_usable(name, length))
        return error_set(error, EINVAL, "'%s' cannot be the name of a folder", name);
    for (unsigned i = 0; sources->list && i < sources->list->len; i++)
        if (g_str_equal(((Source *)sources->list->pdata[i])->name, name))
            return error_set(error, EINVAL, "two sources are named '%s'", name);
    return sources_add(sources, name, word + length + 1, error);
}

/* fstab has one field for a whole bridge, so a comma may stand between its NAME=SOURCE. */
static GStrv source_words(const GPtrArray *arguments) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (unsigned i = 0; i + 1 < arguments->len; i++) {
        const char *word = arguments->pdata[i];
        g_auto(GStrv) parts = g_regex_split_simple(",(?=[^,/:=]+=\\w+://)", word, G_REGEX_RAW, 0);
        g_strv_builder_addv(builder, *parts ? (const char **)parts : (const char *[]){word, NULL});
    }
    return g_strv_builder_end(builder);
}

static bool add_sources(Sources *sources, const Options *options, GError **error) {
    g_auto(GStrv) words = source_words(options->arguments);
    unsigned count = g_strv_length(words);
    if (count > FS_MOST_SOURCES)
        return error_set(error, EINVAL, "a bridge has at most %d sources", FS_MOST_SOURCES);
    for (unsigned i = 0; i < count; i++)
        if (!add_source(sources, words[i], count == 1, error))
            return false;
    return sources_prepare(sources, options, error);
}

static bool connect_and_serve(Session *session, Sources *sources, const char *mountpoint,
                              Daemon *daemon, GError **error) {
    if (!sources_connect(sources, error))
        return false;
    for (unsigned i = 0; i < sources->list->len; i++) {
        const Source *source = sources->list->pdata[i];
        session_add(session, source->name, source->lake);
    }
    Service service = {{mountpoint, sources, session, clock_now()}, daemon};
    return session_run(session, mountpoint, &(SessionHooks){on_ready, on_gone, &service}, error);
}

Status command_mount(const Options *options, GError **error) {
    char **words = (char **)options->arguments->pdata;
    unsigned last = options->arguments->len - 1;
    g_autofree char *mountpoint = mountpoint_resolve(words[last]);
    FsOptions fs_options = {
        .name = last == 1 ? words[0] : "bridge",
        .unsafe_links = options->unsafe_links,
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
    g_auto(Sources) sources = {0};
    g_autoptr(Session) session =
        add_sources(&sources, options, error) ? session_new(&fs_options, error) : NULL;
    if (!session)
        return STATUS_USAGE;

    Daemon daemon;
    bool done = check_mountpoint(mountpoint, &sources, error) &&
                (options->foreground || daemon_fork(&daemon, error)) &&
                connect_and_serve(session, &sources, mountpoint,
                                  options->foreground ? NULL : &daemon, error);
    return done ? STATUS_DONE : STATUS_FAILED;
}
