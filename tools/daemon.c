#include "tools/daemon.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "core/io.h"
#include "core/log.h"

static int await_child(pid_t child, int ready_fd) {
    char byte;
    int status = 0;
    if (TEMP_FAILURE_RETRY(read(ready_fd, &byte, 1)) == 1)
        return 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (WIFSIGNALED(status))
        log_error("the daemon died of signal %d while starting", WTERMSIG(status));
    return WIFEXITED(status) && WEXITSTATUS(status) != 0 ? WEXITSTATUS(status) : 1;
}

bool daemon_fork(Daemon *daemon, GError **error) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return error_from_errno(error, "cannot start the daemon");
    close(ends[child == 0 ? 0 : 1]);
    if (child > 0)
        _exit(await_child(child, ends[0]));
    daemon->ready_fd = ends[1];
    return true;
}

void daemon_ready(Daemon *daemon) {
    AUTO_CLOSE int ready_fd = daemon->ready_fd;
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    setsid();
    log_detach();
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (chdir("/") != 0 || write(ready_fd, "", 1) != 1)
        log_warning("cannot detach: %s", g_strerror(errno));
}

void daemon_notify_ready(void) {
    static const char message[] = "READY=1";
    const char *name = g_getenv("NOTIFY_SOCKET");
    if (!name || !*name)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = MIN(strlen(name), sizeof address.sun_path);
    memcpy(address.sun_path, name, length);
    if (*name == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
               offsetof(struct sockaddr_un, sun_path) + length) < 0)
        log_warning("cannot tell systemd that the mount is ready: %s", g_strerror(errno));
}
