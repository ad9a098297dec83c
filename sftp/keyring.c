#include "sftp/keyring.h"

#include <unistd.h>

#include "sftp/wire.h"

#define KEY_HEADER "-----BEGIN OPENSSH PRIVATE KEY-----"
#define KEY_MAGIC "openssh-key-v1"

typedef struct {
    const char *path;
    GBytes *public_key;
    bool encrypted;
} KeyFile;

struct Keyring {
    const Account *account;
    LIBSSH2_SESSION *session;
    GArray *files;
    LIBSSH2_AGENT *agent;
    GPtrArray *in_agent; /* of struct libssh2_agent_publickey */
};

/* Before 1.11 libssh2 signs with RSA only by SHA-1, which servers no longer take. */
static bool is_usable(Span public_key) {
    Span type = span_take_string(&public_key);
    return span_is(type, "ssh-ed25519") || span_is(type, "ecdsa-sha2-nistp256") ||
           span_is(type, "ecdsa-sha2-nistp384") || span_is(type, "ecdsa-sha2-nistp521") ||
           (span_is(type, "ssh-rsa") && libssh2_version(0x010b00));
}

/* OpenSSH's own format has the public key and the cipher in the clear. */
static bool read_key_file(const char *path, KeyFile *file) {
    g_autoptr(Secret) text = NULL;
    g_autofree char *certificate = g_strconcat(path, "-cert.pub", NULL);
    if (access(certificate, F_OK) == 0 || !g_file_get_contents(path, &text, NULL, NULL) ||
        !g_str_has_prefix(text, KEY_HEADER))
        return false;
    size_t length = 0;
    g_autofree uint8_t *bytes = g_base64_decode(text + strlen(KEY_HEADER), &length);
    Span rest = length > sizeof KEY_MAGIC
                    ? (Span){bytes + sizeof KEY_MAGIC, length - sizeof KEY_MAGIC}
                    : (Span){0};
    Span cipher = span_take_string(&rest);
    span_take_string(&rest);
    span_take_string(&rest);
    span_take_u32(&rest);
    Span public_key = span_take_string(&rest);
    bool encrypted = !span_is(cipher, "none");
    bool usable = is_usable(public_key) && (!encrypted || span_is(cipher, "aes256-ctr"));
    if (usable)
        *file = (KeyFile){path, g_bytes_new(public_key.at, public_key.left), encrypted};
    explicit_bzero(bytes, length);
    return usable;
}

static void key_file_clear(void *file) {
    g_bytes_unref(((KeyFile *)file)->public_key);
}

static bool find_files(Keyring *keyring, GError **error) {
    for (char **path = keyring->account->identities; *path; path++) {
        g_autofree char *public_half = g_strconcat(*path, ".pub", NULL);
        KeyFile file;
        if (read_key_file(*path, &file))
            g_array_append_val(keyring->files, file);
        else if (**path != '/' || strpbrk(*path, "%$") || access(*path, F_OK) == 0 ||
                 access(public_half, F_OK) == 0)
            return error_set(error, NEEDS_SSH, "libssh2 cannot use the key '%s'", *path);
    }
    return true;
}

/* A key that the agent has is not offered from its file as well. */
static bool take_file_of(Keyring *keyring, const struct libssh2_agent_publickey *key) {
    g_autoptr(GBytes) wanted = g_bytes_new_static(key->blob, key->blob_len);
    for (unsigned i = 0; i < keyring->files->len; i++) {
        if (!g_bytes_equal(g_array_index(keyring->files, KeyFile, i).public_key, wanted))
            continue;
        g_array_remove_index(keyring->files, i);
        return true;
    }
    return false;
}

static bool ask_agent(Keyring *keyring, GError **error) {
    keyring->agent = libssh2_agent_init(keyring->session);
    if (!keyring->agent || libssh2_agent_connect(keyring->agent) != 0 ||
        libssh2_agent_list_identities(keyring->agent) != 0)
        return true;
    bool only_named = account_says_yes(keyring->account, "identitiesonly");
    int named = 0;
    for (struct libssh2_agent_publickey *key = NULL;
         libssh2_agent_get_identity(keyring->agent, &key, key) == 0;) {
        if (take_file_of(keyring, key))
            g_ptr_array_insert(keyring->in_agent, named++, key);
        else if (!only_named && !is_usable((Span){key->blob, key->blob_len}))
            return error_set(error, NEEDS_SSH, "libssh2 cannot use one of the agent's keys");
        else if (!only_named)
            g_ptr_array_add(keyring->in_agent, key);
    }
    return true;
}

Keyring *keyring_new(const Account *account, LIBSSH2_SESSION *session, GError **error) {
    g_autoptr(Keyring) keyring = g_new(Keyring, 1);
    *keyring = (Keyring){account, session, g_array_new(false, false, sizeof(KeyFile)), NULL,
                         g_ptr_array_new()};
    g_array_set_clear_func(keyring->files, key_file_clear);
    bool ready = !account_says_yes(account, "pubkeyauthentication") ||
                 (find_files(keyring, error) && ask_agent(keyring, error));
    return ready ? g_steal_pointer(&keyring) : NULL;
}

void keyring_free(Keyring *keyring) {
    g_clear_pointer(&keyring->agent, libssh2_agent_free);
    g_array_unref(keyring->files);
    g_ptr_array_unref(keyring->in_agent);
    g_free(keyring);
}

static LIBSSH2_USERAUTH_PUBLICKEY_SIGN_FUNC(note_interest) {
    *(bool *)*abstract = true;
    return -1;
}

/* So that nobody is asked to unlock a key that is of no use here. */
static bool server_wants(const Keyring *keyring, const KeyFile *file) {
    bool wanted = false;
    size_t length;
    const unsigned char *key = g_bytes_get_data(file->public_key, &length);
    libssh2_userauth_publickey(keyring->session, keyring->account->user, key, length, note_interest,
                               &(void *){&wanted});
    return wanted;
}

static void offer_file(const Keyring *keyring, const KeyFile *file, Login *login) {
    g_autofree char *prompt = g_strdup_printf("Enter passphrase for key '%s': ", file->path);
    g_autoptr(Secret) passphrase = file->encrypted && server_wants(keyring, file)
                                       ? login_answer_passphrase(login, prompt)
                                       : NULL;
    if (file->encrypted && !passphrase)
        return;
    const char *user = keyring->account->user;
    if (libssh2_userauth_publickey_fromfile(keyring->session, user, NULL, file->path,
                                            passphrase ? passphrase : "") == LIBSSH2_ERROR_FILE &&
        !login->lack)
        error_set(&login->lack, EACCES, "'%s' cannot be read%s", file->path,
                  passphrase ? " with that passphrase" : "");
}

/* The agent may ask a person, whose time counts towards the timeout. A second call goes on from
 * where that ended the first. */
static void offer_in_agent(const Keyring *keyring, struct libssh2_agent_publickey *key) {
    if (libssh2_agent_userauth(keyring->agent, keyring->account->user, key) ==
        LIBSSH2_ERROR_TIMEOUT)
        libssh2_agent_userauth(keyring->agent, keyring->account->user, key);
}

void keyring_offer(Keyring *keyring, Login *login) {
    LIBSSH2_SESSION *session = keyring->session;
    for (unsigned i = 0; i < keyring->in_agent->len && !libssh2_userauth_authenticated(session);
         i++)
        offer_in_agent(keyring, keyring->in_agent->pdata[i]);
    for (unsigned i = 0; i < keyring->files->len && !libssh2_userauth_authenticated(session); i++)
        offer_file(keyring, &g_array_index(keyring->files, KeyFile, i), login);
}
