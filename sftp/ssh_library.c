#include "sftp/ssh_library.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "core/io.h"
#include "core/sync.h"
#include "sftp/known_hosts.h"
#include "sftp/ssh_channel.h"

typedef struct {
    const Account *account;
    Dial *dial;
    LIBSSH2_SESSION *session;
    int socket;
    bool gave_up; /* a question had no answer */
} Setup;

static bool check_settings(const Account *account, GError **error) {
    static const char *const keywords[] = {
        "proxyjump",       "proxycommand",   "certificatefile", "knownhostscommand",
        "revokedhostkeys", "pkcs11provider", "bindaddress",     "bindinterface"};
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        if (account_setting(account, keywords[i]))
            return error_set(error, NEEDS_SSH, "libssh2 has no %s", keywords[i]);
    if (g_hash_table_contains(account->settings, "identityagent") ||
        account_says_yes(account, "verifyhostkeydns") || account_says_yes(account, "compression") ||
        account_says_yes(account, "canonicalizehostname"))
        return error_set(error, NEEDS_SSH, "libssh2 cannot follow the ssh configuration");
    return true;
}

/* libssh2 1.10 would take out the names that it lacks with a memcpy that overlaps. */
static bool prefer(LIBSSH2_SESSION *session, int method, const char *list) {
    const char **supported = NULL;
    int count = libssh2_session_supported_algs(session, method, &supported);
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **name = names; *name; name++)
        for (int i = 0; i < count; i++)
            if (g_str_equal(*name, supported[i]))
                g_string_append_printf(kept, "%s%s", kept->len > 0 ? "," : "", *name);
    if (count > 0)
        libssh2_free(session, supported);
    return kept->len > 0 && libssh2_session_method_pref(session, method, kept->str) == 0;
}

/* libssh2 before 1.11.1 announces these two only if they are on the list. Without the first it
 * signs with RSA by SHA-1, and the second guards against a handshake that was tampered with. */
static char *key_exchanges(const Account *account) {
    const char *configured = account_setting(account, "kexalgorithms");
    return g_strconcat(configured ? configured : "",
                       libssh2_version(0x010b01) ? "" : ",ext-info-c,kex-strict-c-v00@openssh.com",
                       NULL);
}

/* ssh's own lists leave out what is weak, and libssh2 takes from them what it has. */
static bool choose_algorithms(const Setup *setup, const KnownHost *known, GError **error) {
    g_autofree char *ciphers = account_ciphers(setup->account, true);
    g_autofree char *host_keys = known_host_algorithms(known);
    g_autofree char *exchanges = key_exchanges(setup->account);
    const char *macs = account_setting(setup->account, "macs");
    const char *const lists[] = {
        [LIBSSH2_METHOD_KEX] = exchanges,    [LIBSSH2_METHOD_HOSTKEY] = host_keys,
        [LIBSSH2_METHOD_CRYPT_CS] = ciphers, [LIBSSH2_METHOD_CRYPT_SC] = ciphers,
        [LIBSSH2_METHOD_MAC_CS] = macs,      [LIBSSH2_METHOD_MAC_SC] = macs,
    };
    for (int method = 0; method < (int)G_N_ELEMENTS(lists); method++)
        if (!lists[method] || !prefer(setup->session, method, lists[method]))
            return error_set(error, NEEDS_SSH,
                             "libssh2 has none of the algorithms that are allowed");
    return !known_host_has_authority(known) ||
           error_set(error, NEEDS_SSH, "libssh2 cannot verify host certificates");
}

static bool connect_to(Setup *setup, const struct addrinfo *address) {
    dial_watch(setup->dial, -1);
    fd_close(&setup->socket);
    setup->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(setup->socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return false;
    int failure = ETIMEDOUT;
    if (dial_watch(setup->dial, setup->socket) && poll(&(struct pollfd){setup->socket, POLLOUT, 0},
                                                       1, (int)(setup->dial->patience * 1000)) > 0)
        getsockopt(setup->socket, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    errno = failure;
    return failure == 0;
}

static bool open_socket(Setup *setup, GError **error) {
    const Account *account = setup->account;
    const char *family = account_setting(account, "addressfamily");
    struct addrinfo *addresses,
        hints = {.ai_socktype = SOCK_STREAM,
                 .ai_family = g_strcmp0(family, "inet") == 0    ? AF_INET
                              : g_strcmp0(family, "inet6") == 0 ? AF_INET6
                                                                : AF_UNSPEC};
    int failure = getaddrinfo(account->host, account->port, &hints, &addresses);
    if (failure)
        return error_set(error, CUT, "cannot find '%s': %s", account->host, gai_strerror(failure));
    const struct addrinfo *address = addresses;
    while (address && !connect_to(setup, address))
        address = address->ai_next;
    failure = address ? 0 : errno;
    freeaddrinfo(addresses);
    if (failure)
        return error_set(error, CUT, "port %s: %s", account->port, g_strerror(failure));
    setsockopt(setup->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Keeps firewalls from forgetting an idle connection. */
    setsockopt(setup->socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(setup->socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    return true;
}

static bool session_failed(const Setup *setup, int code, GError **error) {
    char *message;
    libssh2_session_last_error(setup->session, &message, NULL, 0);
    return error_set(error, code, "the server hung up or was silent (%s)", message);
}

static bool shake_hands(const Setup *setup, const KnownHost *known, GError **error) {
    int failure = libssh2_session_handshake(setup->session, setup->socket);
    if (failure == LIBSSH2_ERROR_KEX_FAILURE || failure == LIBSSH2_ERROR_KEY_EXCHANGE_FAILURE)
        return error_set(error, NEEDS_SSH, "libssh2 and the server have no algorithm in common");
    size_t length = 0;
    const char *key = failure ? NULL : libssh2_session_hostkey(setup->session, &length, NULL);
    return key ? known_host_verify(known, key, length, error) : session_failed(setup, CUT, error);
}

static LIBSSH2_USERAUTH_KBDINT_RESPONSE_FUNC(answer_prompts) {
    Setup *setup = *abstract;
    double began = clock_now();
    for (int i = 0; i < num_prompts && !setup->gave_up; i++) {
        g_autofree char *prompt = g_strdup_printf("(%s) %.*s", setup->account->label,
                                                  (int)prompts[i].length, (char *)prompts[i].text);
        /* libssh2 frees it. */
        responses[i].text = login_answer_server(&setup->dial->login, prompt);
        responses[i].length = responses[i].text ? (unsigned)strlen(responses[i].text) : 0;
        setup->gave_up = !responses[i].text;
    }
    /* The timeout is for the whole call, and a person's time must not count as the server's. */
    libssh2_session_set_timeout(setup->session, libssh2_session_get_timeout(setup->session) +
                                                    (long)((clock_now() - began) * 1000));
    /* libssh2 would send an empty answer, which counts as a wrong guess. */
    if (setup->gave_up)
        shutdown(setup->socket, SHUT_RDWR);
}

/* Asked anew each time, because a server that wants two proofs names the second after the first. */
static bool server_takes(const Setup *setup, const char *method, const char *keyword) {
    const char *user = setup->account->user;
    if (libssh2_userauth_authenticated(setup->session) || setup->dial->login.gave_password ||
        setup->gave_up || !account_says_yes(setup->account, keyword))
        return false;
    const char *methods = libssh2_userauth_list(setup->session, user, (unsigned)strlen(user));
    return methods && strstr(methods, method);
}

static void answer_questions(const Setup *setup) {
    long timeout = libssh2_session_get_timeout(setup->session);
    libssh2_userauth_keyboard_interactive(setup->session, setup->account->user, answer_prompts);
    libssh2_session_set_timeout(setup->session, timeout);
}

/* Without this, libssh2 reports an expired password as a wrong one. */
static LIBSSH2_PASSWD_CHANGEREQ_FUNC(decline_change) {
    *newpw = NULL;
}

/* False if the server wants a new one. */
static bool give_password(const Setup *setup) {
    const char *user = setup->account->user;
    g_autofree char *prompt = g_strdup_printf("%s's password: ", setup->account->label);
    g_autoptr(Secret) password = login_answer_server(&setup->dial->login, prompt);
    return !password ||
           libssh2_userauth_password_ex(setup->session, user, (unsigned)strlen(user), password,
                                        (unsigned)strlen(password),
                                        decline_change) != LIBSSH2_ERROR_PASSWORD_EXPIRED;
}

static bool log_in(Setup *setup, Keyring *keyring, GError **error) {
    LIBSSH2_SESSION *session = setup->session;
    const char *user = setup->account->user;
    Login *login = &setup->dial->login;
    if (server_takes(setup, "publickey", "pubkeyauthentication"))
        keyring_offer(keyring, login);
    if (server_takes(setup, "keyboard-interactive", "kbdinteractiveauthentication"))
        answer_questions(setup);
    if (server_takes(setup, "password", "passwordauthentication") && !give_password(setup))
        return error_set(error, EACCES, "the password has expired; log in with ssh to change it");
    /* The server may want a key after the password. */
    const char *next = login->gave_password && !libssh2_userauth_authenticated(session)
                           ? libssh2_userauth_list(session, user, (unsigned)strlen(user))
                           : NULL;
    if (g_strcmp0(next, "publickey") == 0)
        keyring_offer(keyring, login);
    if (libssh2_userauth_authenticated(session))
        return true;
    /* A server that refuses us is mostly still there to say so. If it is not, a password that has
     * never worked is not risked again. */
    bool answers = setup->gave_up || next ||
                   libssh2_userauth_list(session, user, (unsigned)strlen(user)) != NULL;
    return answers || (login->gave_password && !login->has_worked)
               ? login_refused(login, error)
               : session_failed(setup, CUT, error);
}

static bool set_up(Setup *setup, GError **error) {
    g_autoptr(KnownHost) known =
        check_settings(setup->account, error) ? known_host_load(setup->account, error) : NULL;
    g_autoptr(Keyring) keyring = known ? keyring_new(setup->account, setup->session, error) : NULL;
    return keyring && choose_algorithms(setup, known, error) && open_socket(setup, error) &&
           shake_hands(setup, known, error) && log_in(setup, keyring, error);
}

static void start_library(void) {
    libssh2_init(0);
}

Transport *ssh_library_dial(const Account *account, Dial *dial, GError **error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    Setup setup = {account, dial, .socket = -1};
    setup.session = libssh2_session_init_ex(NULL, NULL, NULL, &setup);
    libssh2_session_set_timeout(setup.session, (long)(dial->patience * 1000));
    Transport *transport =
        set_up(&setup, error) ? ssh_channel_open(setup.session, setup.socket, error) : NULL;
    dial_watch(dial, -1);
    if (!transport)
        ssh_session_end(setup.session, setup.socket);
    return transport;
}
