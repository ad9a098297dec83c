#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "core/io.h"
#include "core/log.h"
#include "fs/fs.h"
#include "tools/commands.h"
#include "tools/mountpoint.h"

#define LARGEST_XATTR 65536
#define BUSY_PAUSE_MICROSECONDS 100000
/* The daemon itself, or a file that was just closed, can keep a mount busy for a moment. */
#define BUSY_TRIES 5

static char *ask(const char *mountpoint, const char *name) {
    g_autofree char *value = g_malloc(LARGEST_XATTR);
    ssize_t length = getxattr(mountpoint, name, value, LARGEST_XATTR);
    return length >= 0 ? g_strndup(value, (size_t)length) : NULL;
}

static bool detach(const char *mountpoint, GError **error) {
    if (umount2(mountpoint, UMOUNT_NOFOLLOW) == 0)
        return true;
    if (errno != EPERM)
        return error_from_errno(error, "cannot unmount '%s'", mountpoint);
    g_autofree char *complaint = NULL;
    int status;
    char *command[] = {"fusermount3", "-u", "--", (char *)mountpoint, NULL};
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint,
                      &status, error))
        return false;
    return status == 0 ||
           error_set(error, strstr(complaint, "busy") ? EBUSY : EPERM, "%s", g_strchomp(complaint));
}

/* Waits for what is queued, and gives the daemon's report. NULL, with errno, if it does not answer.
 */
static char *drain(const char *mountpoint) {
    AUTO_CLOSE int root = open(mountpoint, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return NULL;
    /* Its failures are in the report. */
    fsync(root);
    return ask(mountpoint, FS_XATTR_UNSTORED);
}

/* Without allow_other, not even root can ask another user's daemon. */
static bool is_shut_out(const char *mountpoint) {
    return access(mountpoint, F_OK) != 0 && errno == EACCES;
}

/* A copy that is under way is waited for. Anything else that uses the mount is an error. */
static bool drain_and_detach(const char *mountpoint, char **report, GError **error) {
    for (unsigned idle_tries = 0;; g_usleep(BUSY_PAUSE_MICROSECONDS)) {
        g_free(*report);
        *report = drain(mountpoint);
        if (!*report && errno != ENOTCONN && errno != ECONNABORTED)
            return error_from_errno(error, "cannot reach the daemon of '%s'", mountpoint);
        g_autoptr(GError) failure = NULL;
        if (detach(mountpoint, &failure))
            return true;
        if (error_code(failure) != EBUSY)
            return error_copy(error, failure);
        g_autofree char *writing = ask(mountpoint, FS_XATTR_WRITING);
        idle_tries = g_strcmp0(writing, "1") == 0 ? 0 : idle_tries + 1;
        if (idle_tries == BUSY_TRIES)
            return error_set(error, EBUSY,
                             "'%s' is in use; close its files and leave its folders "
                             "('fuser -m' shows who)",
                             mountpoint);
    }
}

static int watch_daemon(const char *mountpoint) {
    g_autofree char *pid = ask(mountpoint, FS_XATTR_PID);
    g_autofree char *file = g_strdup_printf("/proc/%s/comm", pid ? pid : "0"), *name = NULL;
    /* In another PID namespace the number is somebody else's. */
    if (!pid || !g_file_get_contents(file, &name, NULL, NULL) || !strstr(name, FS_TYPE) ||
        g_ascii_strtoll(pid, NULL, 10) == getpid())
        return -1;
    return (int)syscall(SYS_pidfd_open, (pid_t)g_ascii_strtoll(pid, NULL, 10), 0);
}

static bool unmount(const char *mountpoint, GError **error) {
    if (!mountpoint_find(mountpoint, NULL, error))
        return false;
    if (is_shut_out(mountpoint)) {
        log_warning("'%s' is another user's, so its uploads cannot be waited for", mountpoint);
        return detach(mountpoint, error);
    }
    AUTO_CLOSE int daemon = watch_daemon(mountpoint);
    g_autofree char *report = NULL;
    if (!drain_and_detach(mountpoint, &report, error))
        return false;
    /* So that its journal is free for the next mount. It lives on if it is mounted elsewhere too.
     */
    if (daemon >= 0)
        poll(&(struct pollfd){daemon, POLLIN, 0}, 1, 10000);
    if (!report)
        return error_set(error, EIO,
                         "'%s' is unmounted, but its daemon had died: files that were open are not "
                         "stored, and a --write-behind journal needs another mount to finish it",
                         mountpoint);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(report), "\n", -1);
    for (char **line = lines; *line; line++)
        log_error("%s", *line);
    return !*report ||
           error_set(error, EIO, "'%s' is unmounted, but not everything was stored", mountpoint);
}

Status command_unmount(const Options *options, GError **error) {
    g_autofree char *mountpoint = mountpoint_resolve(options->arguments->pdata[0]);
    return unmount(mountpoint, error) ? STATUS_DONE : STATUS_FAILED;
}
