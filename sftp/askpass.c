#include "sftp/askpass.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/io.h"
#include "sftp/store.h"

#define SOCKET_VARIABLE "HOURFS_ASKPASS"
#define LONGEST_MESSAGE 4096

static struct sockaddr_un abstract_address(const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path + 1, name, sizeof address.sun_path - 1);
    return address;
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

int askpass_listen(char ***environment, GError **error) {
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *self = g_strdup_printf("/proc/%d/exe", getpid());
    struct sockaddr_un address = abstract_address(name);
    int listener = new_socket();
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 4) != 0) {
        error_from_errno(error, "cannot listen for ssh's questions");
        fd_close(&listener);
        return -1;
    }
    *environment = g_environ_setenv(*environment, SOCKET_VARIABLE, name, true);
    *environment = g_environ_setenv(*environment, "SSH_ASKPASS", self, true);
    *environment = g_environ_setenv(*environment, "SSH_ASKPASS_REQUIRE", "force", true);
    return listener;
}

static char *receive_text(int peer) {
    char text[LONGEST_MESSAGE];
    ssize_t length = recv(peer, text, sizeof text, 0);
    char *copy = length > 0 ? g_strndup(text, (size_t)length) : NULL;
    explicit_bzero(text, sizeof text);
    return copy;
}

char *askpass_take(int listener, int *asker) {
    *asker = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    /* Anybody can connect to an abstract socket. */
    if (getsockopt(*asker, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid())
        return NULL;
    return receive_text(*asker);
}

void askpass_answer(int asker, const Secret *answer) {
    send(asker, answer, strlen(answer) + 1, MSG_NOSIGNAL);
}

void sftp_answer_ssh_if_asked(char **argv) {
    const char *name = g_getenv(SOCKET_VARIABLE);
    if (!name || !argv[0] || !g_str_has_prefix(argv[0], "/proc/") || !argv[1])
        return;
    /* Notices and confirmations, which ssh marks so, need no secret. */
    if (g_getenv("SSH_ASKPASS_PROMPT"))
        exit(1);
    struct sockaddr_un address = abstract_address(name);
    int daemon = new_socket();
    if (connect(daemon, (struct sockaddr *)&address, sizeof address) != 0)
        exit(1);
    askpass_answer(daemon, argv[1]);
    const char *answer = receive_text(daemon);
    exit(answer && puts(answer) >= 0 ? 0 : 1);
}
