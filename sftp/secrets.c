#include "sftp/secrets.h"

#include <fcntl.h>

#include "core/io.h"

#include "core/sync.h"

typedef struct {
    const char *what;
    char *file, *variable;
    Secret *last_read; /* a pipe can be read only once */
} Supply;

struct Secrets {
    pthread_mutex_t lock;
    Supply password, passphrase;
    GHashTable *typed; /* by prompt */
    bool has_terminal;
};

void secret_free(Secret *secret) {
    explicit_bzero(secret, strlen(secret));
    g_free(secret);
}

static Supply supply_of(const char *what, SecretSource source) {
    return (Supply){what, source.file ? g_canonicalize_filename(source.file, NULL) : NULL,
                    g_strdup(source.variable)};
}

Secrets *secrets_new(SecretSource password, SecretSource passphrase) {
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    Secrets *secrets = g_new(Secrets, 1);
    *secrets = (Secrets){
        PTHREAD_MUTEX_INITIALIZER, supply_of("password", password),
        supply_of("passphrase", passphrase),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)secret_free),
        terminal >= 0};
    return secrets;
}

static void supply_clear(Supply *supply) {
    g_free(supply->file);
    g_free(supply->variable);
    g_clear_pointer(&supply->last_read, secret_free);
}

void secrets_free(Secrets *secrets) {
    supply_clear(&secrets->password);
    supply_clear(&secrets->passphrase);
    g_hash_table_unref(secrets->typed);
    g_free(secrets);
}

void secrets_leave_terminal(Secrets *secrets) {
    LOCKED(&secrets->lock);
    secrets->has_terminal = false;
}

/* A file is read each time, so that a new password needs no restart. */
static const char *supplied_locked(Supply *supply, GError **error) {
    if (!supply->file)
        return supply->variable ? g_getenv(supply->variable) : NULL;
    if (supply->last_read && !g_file_test(supply->file, G_FILE_TEST_IS_REGULAR))
        return supply->last_read;
    g_autoptr(Secret) text = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(supply->file, &text, NULL, &failure)) {
        error_set(error, EACCES, "cannot read the %s: %s", supply->what, failure->message);
        return NULL;
    }
    const char *line = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0);
    g_clear_pointer(&supply->last_read, secret_free);
    supply->last_read = g_strndup(line, strcspn(line, "\r\n"));
    return supply->last_read;
}

uint64_t secrets_stamp(const Secrets *secrets) {
    return io_file_stamp(secrets->password.file) + io_file_stamp(secrets->passphrase.file);
}

static char *type_locked(Secrets *secrets, const char *prompt, bool holds_again) {
    const char *known = g_hash_table_lookup(secrets->typed, prompt);
    if (known || !secrets->has_terminal)
        return g_strdup(known);
    /* The server words some prompts, and must not drive the terminal. */
    g_autofree char *shown = g_strdup(prompt);
    for (char *c = shown; *c; c++)
        if (g_ascii_iscntrl(*c) && *c != '\n')
            *c = '?';
    char *line = getpass(shown);
    if (!line)
        return NULL;
    char *answer = g_strdup(line);
    explicit_bzero(line, strlen(line));
    if (holds_again)
        g_hash_table_insert(secrets->typed, g_strdup(prompt), g_strdup(answer));
    return answer;
}

static bool asks_for_password(const char *prompt) {
    return strcasestr(prompt, "password") && !strcasestr(prompt, "one-time") &&
           !strcasestr(prompt, "new password");
}

static char *answer(Login *login, Supply *supply, const char *prompt) {
    Secrets *secrets = login->secrets;
    LOCKED(&secrets->lock);
    g_autoptr(GError) lack = NULL;
    const char *given = supply ? supplied_locked(supply, &lack) : NULL;
    login->was_asked = true;
    if (given)
        return g_strdup(given);
    bool holds_again = supply == &secrets->passphrase || asks_for_password(prompt);
    char *typed = lack ? NULL : type_locked(secrets, prompt, holds_again);
    if (!typed && !lack && supply)
        error_set(&lack, EACCES, "a %s is needed: set %s, or give --%s-file", supply->what,
                  supply->variable, supply->what);
    else if (!typed && !lack)
        error_set(&lack, EACCES, "there is no terminal at which to answer '%.100s'", prompt);
    if (!login->lack)
        login->lack = g_steal_pointer(&lack);
    return typed;
}

char *login_answer_server(Login *login, const char *prompt) {
    if (login->gave_password && asks_for_password(prompt))
        return NULL;
    /* Whatever its language, the first question is taken to be for the password, unless it is
     * plainly for a second factor. */
    bool for_code =
        strcasestr(prompt, "code") || strcasestr(prompt, "token") || strcasestr(prompt, "one-time");
    if (login->gave_password || (for_code && !asks_for_password(prompt)))
        return answer(login, NULL, prompt);
    char *password = answer(login, &login->secrets->password, prompt);
    login->gave_password = password != NULL;
    return password;
}

char *login_answer_passphrase(Login *login, const char *prompt) {
    return answer(login, &login->secrets->passphrase, prompt);
}

char *login_answer_stranger(Login *login, const char *prompt) {
    return answer(login, NULL, prompt);
}

bool login_refused(const Login *login, GError **error) {
    if (login->lack)
        return error_set(error, EACCES, "no key got in, and %s", login->lack->message);
    return error_set(error, EACCES, "%s",
                     login->gave_password
                         ? "the password was refused"
                         : "no key got in; check the user, --identity and the key's passphrase");
}
