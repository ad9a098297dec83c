#include "tools/status/channel.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "core/io.h"
#include "core/sync.h"
#include "tools/mountpoint.h"

#define PATIENCE_SECONDS 5
/* The daemon of a mount that has just gone may hold the name for a moment. */
#define BIND_TRIES 100
#define BIND_PAUSE_MICROSECONDS 10000

struct Channel {
    int fd;
    char *(*describe)(void *data);
    void *data;
    pthread_t thread;
    atomic_bool is_closing;
};

/* Named by the mount's device, which the kernel gives without asking the daemon. */
static bool find_address(const char *mountpoint, struct sockaddr_un *address, GError **error) {
    struct statx root;
    if (statx(AT_FDCWD, mountpoint, AT_STATX_DONT_SYNC, 0, &root) != 0)
        return error_from_errno(error, "cannot look at '%s'", mountpoint);
    *address = (struct sockaddr_un){AF_UNIX};
    g_snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "hourfs/status/%u:%u",
               root.stx_dev_major, root.stx_dev_minor);
    return true;
}

static void limit_waits(int fd) {
    const struct timeval patience = {PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

static bool peer_is(int fd, uid_t user) {
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == 0 || peer.uid == user);
}

static void *answer(void *data) {
    const Channel *channel = data;
    while (!channel->is_closing) {
        AUTO_CLOSE int asker = accept4(channel->fd, NULL, NULL, SOCK_CLOEXEC);
        if (asker < 0 && !channel->is_closing)
            g_usleep(BIND_PAUSE_MICROSECONDS);
        if (asker < 0 || !peer_is(asker, getuid()))
            continue;
        g_autofree char *text = channel->describe(channel->data);
        limit_waits(asker);
        io_write(asker, text, strlen(text));
    }
    return NULL;
}

Channel *channel_open(const char *mountpoint, char *(*describe)(void *data), void *data,
                      GError **error) {
    struct sockaddr_un address;
    if (!find_address(mountpoint, &address, error))
        return NULL;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (unsigned tries = 1; bind(fd, (struct sockaddr *)&address, sizeof address) != 0; tries++) {
        if (errno != EADDRINUSE || tries == BIND_TRIES) {
            error_from_errno(error, "cannot open its socket");
            return NULL;
        }
        g_usleep(BIND_PAUSE_MICROSECONDS);
    }
    listen(fd, SOMAXCONN);
    Channel *channel = g_memdup2(&(Channel){fd, describe, data}, sizeof(Channel));
    fd = -1;
    channel->thread = thread_start("status", answer, channel);
    return channel;
}

void channel_close(Channel *channel) {
    channel->is_closing = true;
    shutdown(channel->fd, SHUT_RDWR);
    pthread_join(channel->thread, NULL);
    close(channel->fd);
    g_free(channel);
}

static bool connect_to_daemon(int fd, const char *mountpoint, GError **error) {
    uid_t owner;
    struct sockaddr_un address;
    if (!mountpoint_find(mountpoint, &owner, error))
        return false;
    if (getuid() != 0 && getuid() != owner)
        return error_set(error, EACCES, "only root and whoever mounted '%s' may see its status",
                         mountpoint);
    if (!find_address(mountpoint, &address, error))
        return false;
    limit_waits(fd);
    return (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && peer_is(fd, owner)) ||
           error_set(error, ENOTCONN,
                     "the daemon of '%s' has died, or is in another network namespace; 'hourfs "
                     "unmount' clears a dead mount",
                     mountpoint);
}

char *channel_ask(const char *mountpoint, GError **error) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!connect_to_daemon(fd, mountpoint, error))
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    char step[16384];
    ssize_t length;
    while ((length = TEMP_FAILURE_RETRY(read(fd, step, sizeof step))) > 0)
        g_string_append_len(text, step, length);
    if (length == 0)
        return g_string_free(g_steal_pointer(&text), false);
    error_from_errno(error, "the daemon of '%s' does not answer", mountpoint);
    return NULL;
}
