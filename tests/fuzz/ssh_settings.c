/* What `ssh -G` and `ssh-keygen -F` print, and a private key's file. A host key is accepted only if
 * it is on file, and never once it is revoked. */
#include "sftp/keyring.c" // NOLINT(bugprone-suspicious-include)
#include "sftp/known_hosts.h"
#include "tests/fuzz/target.h"

#define HOST_KEY "key"
#define HOST_KEY_ON_FILE "a2V5"

static const char *printed;

/* Takes the place of GLib's. */
gboolean g_spawn_sync(const char *folder, char **words, char **environment, GSpawnFlags flags,
                      GSpawnChildSetupFunc setup, void *data, char **output, char **complaint,
                      int *status, GError **error) {
    *output = g_strdup(printed);
    *status = 0;
    return true;
}

static bool accepts(const Account *account, const char *lines) {
    printed = lines;
    g_autoptr(KnownHost) known = known_host_load(account, NULL);
    g_autofree char *algorithms = known_host_algorithms(known);
    g_assert(!strstr(algorithms, "-cert-"));
    return known_host_verify(known, HOST_KEY, strlen(HOST_KEY), NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 3);
    g_autofree char *file = file_with(texts[2], strlen(texts[2]));
    printed = texts[0];
    g_autoptr(Account) account = account_new(&(SftpAddress){"host", .host = "host"},
                                             &(SftpOptions){.known_hosts = file}, NULL);
    g_autofree char *ciphers = account_ciphers(account, true);
    g_assert(!strstr(ciphers, "chacha20") || strstr(ciphers, "-gcm"));
    g_assert(account_shares_server(account, account));

    g_assert(!accepts(account, texts[1]) || strstr(texts[1], HOST_KEY_ON_FILE));
    g_autofree char *revoked = g_strconcat(texts[1], "\n@revoked * type " HOST_KEY_ON_FILE, NULL);
    g_assert(!accepts(account, revoked));

    g_autoptr(Account) plain =
        account_new(&(SftpAddress){"host", .host = "host"}, &(SftpOptions){0}, NULL);
    for (char **path = plain->known_hosts; *path; path++)
        g_assert(!strchr(*path, '\n'));

    KeyFile key;
    if (read_key_file(file, &key)) {
        g_assert(g_bytes_get_size(key.public_key) > strlen("ssh-rsa"));
        key_file_clear(&key);
    }
    return 0;
}
