#include "sftp/ssh_command.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "core/io.h"
#include "sftp/askpass.h"
#include "sftp/known_hosts.h"
#include "sftp/wire.h"

#define MOST_LOG_BYTES (256 * KIB)
#define SOCKET_BUFFER_BYTES (1 << 20)

typedef struct {
    Transport transport;
    GPid pid;
    int socket;  /* its standard input and output */
    int remarks; /* its standard error */
    GString *log;
} Child;

static void read_remarks(Child *child) {
    char text[4096];
    ssize_t got = 0;
    while (child->remarks >= 0 && (got = read(child->remarks, text, sizeof text)) > 0)
        if (child->log->len < MOST_LOG_BYTES)
            g_string_append_len(child->log, text, got);
    if (got == 0) {
        fd_close(&child->remarks);
        child->remarks = -1;
    }
}

static ssize_t child_read(Transport *transport, void *out, size_t length) {
    ssize_t got = recv(((Child *)transport)->socket, out, length, MSG_DONTWAIT);
    return got > 0 ? got : got < 0 && errno == EAGAIN ? 0 : -1;
}

static ssize_t child_write(Transport *transport, const void *data, size_t length) {
    ssize_t sent =
        length ? send(((Child *)transport)->socket, data, length, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : -1;
}

static void child_wait(Transport *transport, bool to_write, int wake, int milliseconds) {
    Child *child = (Child *)transport;
    struct pollfd events[] = {{child->remarks, POLLIN},
                              {child->socket, (short)(POLLIN | (to_write ? POLLOUT : 0))},
                              {wake, POLLIN}};
    if (poll(events, G_N_ELEMENTS(events), milliseconds) > 0 && events[0].revents)
        read_remarks(child);
}

/* Its whole group, which has the jump hosts' ssh as well. */
static void stop(const Child *child) {
    if (child->pid > 0)
        kill(-child->pid, SIGKILL);
}

static void child_close(Transport *transport) {
    g_autofree Child *child = (Child *)transport;
    stop(child);
    if (child->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    fd_close(&child->socket);
    fd_close(&child->remarks);
    g_string_free(child->log, true);
}

static GStrv command_line(const Account *account) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)account->command);
    g_strv_builder_add_many(words, "-oStrictHostKeyChecking=yes",
                            "-oNoHostAuthenticationForLocalhost=no", "-oUpdateHostKeys=no",
                            "-oControlPath=none", "-oNumberOfPasswordPrompts=1", "-oBatchMode=no",
                            "-oClearAllForwardings=yes", "-oPermitLocalCommand=no",
                            "-oRemoteCommand=none", "-oServerAliveInterval=60", "-a", "-x", "-T",
                            /* The log tells the server's software and its key. */
                            "-oLogLevel=DEBUG1", NULL);
    g_autofree char *ciphers = account_ciphers(account, false);
    if (*ciphers)
        g_strv_builder_add_many(words, "-c", ciphers, NULL);
    g_strv_builder_add_many(words, "-s", "--", account->destination, "sftp", NULL);
    return g_strv_builder_end(words);
}

static char **environment_without_secrets(void) {
    char **environment = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, SECRET_VARIABLES))
            environment = g_environ_unsetenv(environment, *name);
    return environment;
}

/* In a session of its own it outlives the terminal, and does not get that one's Ctrl-C. */
static void prepare_child(void *account) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int folder = ((const Account *)account)->folder;
    if (folder >= 0 && fchdir(folder) != 0)
        _exit(127);
}

static bool start(Child *child, const Account *account, char **environment, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(error, "cannot start ssh");
    AUTO_CLOSE int far = ends[1];
    child->socket = ends[0];
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
    child_write(&child->transport, SFTP_GREETING, SFTP_GREETING_BYTES);
    g_auto(GStrv) words = command_line(account);
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char **)words, (const char **)environment,
                                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                          prepare_child, (void *)account, far, far, -1, NULL, NULL,
                                          0, &child->pid, NULL, NULL, &child->remarks, error))
        return false;
    fcntl(child->remarks, F_SETFL, O_NONBLOCK);
    return true;
}

/* What follows the first line of ssh's log that starts so, or NULL. */
static char *logged(const Child *child, const char *start) {
    g_autofree char *line = g_strconcat("\ndebug1: ", start, NULL);
    const char *found = strstr(child->log->str, line);
    return found ? g_strndup(found + strlen(line), strcspn(found + strlen(line), "\r\n")) : NULL;
}

/* ssh starts a prompt with whom it is for. Until it has reached the server, that is a jump host,
 * whose own ssh may write to the same log. */
static bool is_from_server(const Child *child, const Account *account, const char *prompt) {
    g_autofree char *reached = logged(child, "Authenticating to ");
    g_autofree char *proxy = logged(child, "Executing proxy");
    const char *alias = account_setting(account, "hostkeyalias");
    g_autofree char *name = g_strdup_printf("%s@%s", account->user, alias ? alias : account->host);
    const char *start = prompt + (*prompt == '(');
    if (account->own_command && !*account->user && strchr(start, '@'))
        start = strchr(start, '@');
    bool is_named =
        g_str_has_prefix(start, name) && start[strlen(name)] && strchr("')", start[strlen(name)]);
    return reached && (!proxy || is_named);
}

/* False if ssh had to be stopped, because it would take silence for an empty password. */
static bool answer_question(Child *child, const Account *account, int listener, Login *login) {
    AUTO_CLOSE int asker = -1;
    g_autofree char *prompt = askpass_take(listener, &asker);
    if (!prompt)
        return true;
    read_remarks(child);
    bool reached = is_from_server(child, account, prompt);
    bool for_key = g_str_has_prefix(prompt, "Enter passphrase for key");
    g_autoptr(Secret) answer = for_key   ? login_answer_passphrase(login, prompt)
                               : reached ? login_answer_server(login, prompt)
                                         : login_answer_stranger(login, prompt);
    if (answer)
        askpass_answer(asker, answer);
    else if (!for_key)
        stop(child);
    return answer || for_key;
}

static bool explain(Child *child, const Login *login, GError **error) {
    read_remarks(child);
    const char *log = child->log->str;
    g_autofree char *key = logged(child, "Server host key: ");
    g_autofree char *certificate = logged(child, "Server host certificate: ");
    const char *fingerprint = strstr(key ? key : certificate ? certificate : "", "SHA256:");
    if (fingerprint && strstr(log, "Host key verification failed")) {
        g_autofree char *alone = g_strndup(fingerprint, strcspn(fingerprint, ", "));
        return host_key_refuse(strcasestr(log, "revoked")   ? HOST_KEY_REVOKED
                               : strstr(log, "HAS CHANGED") ? HOST_KEY_CHANGED
                                                            : HOST_KEY_UNKNOWN,
                               alone, error);
    }
    bool denied = strstr(log, "Permission denied (") || strstr(log, "Too many authentication");
    denied |= login->gave_password && !login->has_worked && !strstr(log, "Authenticated to ");
    if (denied && fingerprint && !strstr(log, "UNPROTECTED"))
        return login_refused(login, error);
    g_autoptr(GString) said = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit_set(log, "\r\n", -1);
    for (char **line = lines; *line && said->len < 1000; line++)
        if (**line && **line != '@' && !g_str_has_prefix(*line, "debug") &&
            !g_str_has_prefix(*line, "OpenSSH_"))
            g_string_append_printf(said, " %s", *line);
    return error_set(error, denied || strstr(log, "verification failed") ? EACCES : CUT,
                     "ssh ended%s%s", said->len ? ":" : "", said->str);
}

static bool await_first_byte(Child *child, const Account *account, int listener, Dial *dial,
                             GError **error) {
    for (;;) {
        struct pollfd events[] = {
            {child->socket, POLLIN}, {listener, POLLIN}, {child->remarks, POLLIN}};
        if (poll(events, G_N_ELEMENTS(events), (int)(dial->patience * 1000)) == 0)
            return error_set(error, CUT, "the server was silent for %.0f s", dial->patience);
        if (events[1].revents && !answer_question(child, account, listener, &dial->login))
            return login_refused(&dial->login, error);
        read_remarks(child);
        if (!events[0].revents)
            continue;
        if (recv(child->socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 1)
            return true;
        /* Its last words may come just after it has closed its output. */
        poll(&events[2], 1, child->remarks >= 0 ? 100 : 0);
        return explain(child, &dial->login, error);
    }
}

Transport *ssh_command_dial(const Account *account, Dial *dial, GError **error) {
    Child *child = g_new(Child, 1);
    *child =
        (Child){{child_read, child_write, child_wait, child_close}, 0, -1, -1, g_string_new("\n")};
    g_auto(GStrv) environment = environment_without_secrets();
    AUTO_CLOSE int listener = askpass_listen(&environment, error);
    bool connected =
        listener >= 0 && start(child, account, environment, error) &&
        (dial_watch(dial, child->socket) || error_set(error, CUT, "it was called off")) &&
        await_first_byte(child, account, listener, dial, error);
    dial_watch(dial, -1);
    if (!connected) {
        child_close(&child->transport);
        return NULL;
    }
    g_autofree char *version = logged(child, "Remote protocol version ");
    child->transport.is_openssh = version && strstr(version, "software version OpenSSH");
    return &child->transport;
}
