#include "fs/fs.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "core/io.h"
#include "core/log.h"
#include "fs/ops.h"
#include "fs/sources.h"
#include "fs/upkeep.h"

/* The kernel takes a larger read for the start of a sequence, wherever it is. */
#define KERNEL_READ_AHEAD_KIB "2048"
#define IDLE_THREADS 16

static void log_from_libfuse(enum fuse_log_level level, const char *format, va_list args)
    G_GNUC_PRINTF(2, 0);

static void log_from_libfuse(enum fuse_log_level level, const char *format, va_list args) {
    g_autofree char *text = g_strdup_vprintf(format, args);
    log_write(level <= FUSE_LOG_ERR ? LOG_ERR : LOG_INFO, "%s", g_strchomp(text));
}

static void log_nothing(enum fuse_log_level level, const char *format, va_list args) {}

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

static struct fuse_session *new_fuse(const char *options, Session *session) {
    struct fuse_args args = FUSE_ARGS_INIT(3, ((char *[]){FS_TYPE, "-o", (char *)options}));
    struct fuse_session *fuse =
        fuse_session_new(&args, &fs_operations, sizeof fs_operations, session);
    fuse_opt_free_args(&args);
    return fuse;
}

bool session_takes_option(const char *option) {
    /* Its complaint has the value, which may be a secret. */
    fuse_set_log_func(log_nothing);
    struct fuse_session *fuse = new_fuse(option, NULL);
    if (!fuse)
        return false;
    fuse_session_destroy(fuse);
    return true;
}

Session *session_new(const FsOptions *options, GError **error) {
    g_autofree Session *session = g_new0(Session, 1);
    g_autofree char *text = mount_options(options);
    fuse_set_log_func(log_from_libfuse);
    session->options = options;
    session->fuse = new_fuse(text, session);
    if (!session->fuse) {
        error_set(error, EINVAL, "libfuse refuses the mount options");
        return NULL;
    }
    session->all = g_ptr_array_new_with_free_func((GDestroyNotify)fs_free);
    session->sources = g_ptr_array_new();
    return g_steal_pointer(&session);
}

void session_free(Session *session) {
    g_ptr_array_unref(session->sources);
    g_ptr_array_unref(session->all);
    fuse_session_destroy(session->fuse);
    g_free(session);
}

void session_add(Session *session, const char *name, Lake *lake) {
    if (name && session->all->len == 0)
        g_ptr_array_add(session->all, fs_new(session, NULL, NULL));
    Fs *fs = fs_new(session, name, lake);
    g_ptr_array_add(session->all, fs);
    g_ptr_array_add(session->sources, fs);
}

typedef struct {
    const char *mountpoint;
    const SessionHooks *hooks;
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
    startup->hooks->ready(startup->hooks->data);
}

static void serve(Session *session, Startup *startup) {
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    fuse_loop_cfg_set_max_threads(config, session->options->threads);
    fuse_loop_cfg_set_idle_threads(config, IDLE_THREADS);
    Upkeep *upkeep = upkeep_start(session, await_mount, startup);
    fuse_session_loop_mt(session->fuse, config);
    fuse_session_unmount(session->fuse);
    upkeep_stop(upkeep);
    fuse_loop_cfg_destroy(config);
}

bool session_run(Session *session, const char *mountpoint, const SessionHooks *hooks,
                 GError **error) {
    GPtrArray *sources = session->sources;
    for (unsigned i = 0; i < sources->len; i++)
        if (!fs_start(sources->pdata[i], error))
            return false;
    if (fuse_set_signal_handlers(session->fuse) != 0 ||
        fuse_session_mount(session->fuse, mountpoint) != 0)
        return error_set(error, EIO,
                         "cannot mount at '%s'; this needs /dev/fuse, the fuse3 package and "
                         "write access to the mount point",
                         mountpoint);
    serve(session, &(Startup){mountpoint, hooks});
    hooks->gone(hooks->data);
    fuse_remove_signal_handlers(session->fuse);
    for (unsigned i = 0; i < sources->len; i++)
        fs_drain(sources->pdata[i]);
    g_autofree char *report = session_report(session);
    return !*report || error_set(error, EIO, "not everything was stored: %s", g_strchomp(report));
}
