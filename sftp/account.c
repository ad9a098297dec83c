#include "sftp/account.h"

#include <fcntl.h>
#include <pwd.h>

#include "core/io.h"

bool openssh_run(char **words, char **output, char **complaint, int *status, GError **error) {
    g_autoptr(GError) failure = NULL;
    return g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, output, complaint,
                        status, &failure) ||
           error_set(error, ENOENT, "%s; install openssh-client", failure->message);
}

/* A file name as a value of ssh's, which would split it at spaces and expand % in it. */
static bool add_file_option(GStrvBuilder *words, const char *keyword, const char *file,
                            GError **error) {
    if (access(file, R_OK) != 0)
        return error_from_errno(error, "cannot read '%s'", file);
    g_autofree char *path = g_canonicalize_filename(file, NULL);
    g_autoptr(GString) value = g_string_new(path);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_replace(value, "%", "%%", 0);
    g_autofree char *option = g_strdup_printf("-o%s=\"%s\"", keyword, value->str);
    g_strv_builder_add(words, option);
    return true;
}

static GStrv build_command(const SftpAddress *address, const SftpOptions *options, GError **error) {
    g_auto(GStrv) program = NULL;
    if (!g_shell_parse_argv(options->ssh_command ? options->ssh_command : "ssh", NULL, &program,
                            error)) {
        error_prefix(error, "cannot read --ssh-command: ");
        return NULL;
    }
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)program);
    if (options->ssh_config) {
        g_autofree char *path = g_canonicalize_filename(options->ssh_config, NULL);
        g_strv_builder_add_many(words, "-F", path, NULL);
    }
    if (address->user)
        g_strv_builder_add_many(words, "-l", address->user, NULL);
    if (address->port)
        g_strv_builder_add_many(words, "-p", address->port, NULL);
    if (options->identity)
        g_strv_builder_add(words, "-oIdentitiesOnly=yes");
    if (options->known_hosts)
        g_strv_builder_add(words, "-oGlobalKnownHostsFile=/dev/null");
    if ((options->identity && !add_file_option(words, "IdentityFile", options->identity, error)) ||
        (options->known_hosts &&
         !add_file_option(words, "UserKnownHostsFile", options->known_hosts, error)))
        return NULL;
    return g_strv_builder_end(words);
}

/* ssh goes by the password file, not by HOME. */
static void add_path(GStrvBuilder *paths, const char *path) {
    struct passwd entry, *user = NULL;
    char room[4096];
    if (g_str_has_prefix(path, "~/"))
        getpwuid_r(getuid(), &entry, room, sizeof room, &user);
    g_autofree char *whole = user ? g_strconcat(user->pw_dir, path + 1, NULL) : g_strdup(path);
    g_strv_builder_add(paths, whole);
}

static GStrv list_known_hosts(const Account *account, const char *given) {
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    if (given) {
        g_autofree char *path = g_canonicalize_filename(given, NULL);
        g_strv_builder_add(paths, path);
    }
    static const char *const keywords[] = {"userknownhostsfile", "globalknownhostsfile"};
    for (size_t i = 0; !given && i < G_N_ELEMENTS(keywords); i++) {
        const char *value = account_setting(account, keywords[i]);
        /* ssh prints the names unquoted, so only a space before a path's start parts two. */
        g_auto(GStrv) names =
            value ? g_regex_split_simple(" (?=[/~])", value, G_REGEX_RAW, 0) : NULL;
        for (char **name = names; name && *name; name++)
            add_path(paths, *name);
    }
    return g_strv_builder_end(paths);
}

static bool read_configuration(Account *account, const SftpOptions *options, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)account->command);
    g_strv_builder_add_many(builder, "-G", "-T", "--", account->destination, NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *output = NULL, *complaint = NULL;
    int status;
    if (!openssh_run(words, &output, &complaint, &status, error))
        return false;
    if (status != 0)
        return error_set(error, EINVAL, "ssh says: %s", g_strchomp(complaint));

    g_autoptr(GStrvBuilder) identities = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *value = strchr(*line, ' ');
        if (!value)
            continue;
        *value++ = '\0';
        if (g_str_equal(*line, "identityfile"))
            add_path(identities, value);
        g_hash_table_insert(account->settings, g_strdup(*line), g_strdup(value));
    }
    account->identities = g_strv_builder_end(identities);
    account->known_hosts = list_known_hosts(account, options->known_hosts);
    return true;
}

static char *setting_or(const Account *account, const char *keyword, const char *given) {
    const char *value = g_hash_table_lookup(account->settings, keyword);
    return g_strdup(value ? value : given ? given : "");
}

Account *account_new(const SftpAddress *address, const SftpOptions *options, GError **error) {
    g_autoptr(Account) account = g_new(Account, 1);
    *account = (Account){
        .label = g_strdup(address->authority),
        .command = build_command(address, options, error),
        .destination = g_strdup(address->host),
        .own_command = options->ssh_command != NULL,
        .folder = options->ssh_command ? open(".", O_PATH | O_CLOEXEC) : -1,
        .settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (!account->command ||
        (!account->own_command && !read_configuration(account, options, error)))
        return NULL;
    account->user = setting_or(account, "user", address->user);
    account->host = setting_or(account, "hostname", address->host);
    account->port = setting_or(account, "port", address->port);
    return g_steal_pointer(&account);
}

void account_free(Account *account) {
    g_free(account->label);
    g_strfreev(account->command);
    g_free(account->destination);
    fd_close(&account->folder);
    g_free(account->user);
    g_free(account->host);
    g_free(account->port);
    g_hash_table_unref(account->settings);
    g_strfreev(account->identities);
    g_strfreev(account->known_hosts);
    g_free(account);
}

const char *account_setting(const Account *account, const char *keyword) {
    const char *value = g_hash_table_lookup(account->settings, keyword);
    return g_strcmp0(value, "none") != 0 ? value : NULL;
}

bool account_says_yes(const Account *account, const char *keyword) {
    const char *value = account_setting(account, keyword);
    return value && !g_str_equal(value, "no") && !g_str_equal(value, "false");
}

bool account_shares_server(const Account *account, const Account *other) {
    static const char *const keywords[] = {"proxyjump", "proxycommand", "hostkeyalias"};
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        if (g_strcmp0(account_setting(account, keywords[i]), account_setting(other, keywords[i])) !=
            0)
            return false;
    /* A ProxyCommand may go by the alias. */
    return g_str_equal(account->host, other->host) && g_str_equal(account->port, other->port) &&
           (!account_setting(account, "proxycommand") ||
            g_str_equal(account->destination, other->destination));
}

char *account_ciphers(const Account *account, bool for_libssh2) {
    const char *configured = account_setting(account, "ciphers");
    g_auto(GStrv) ciphers = g_strsplit(configured ? configured : "", ",", -1);
    g_autoptr(GStrvBuilder) ordered = g_strv_builder_new();
    for (char **cipher = ciphers; *cipher; cipher++)
        if (strstr(*cipher, "-gcm"))
            g_strv_builder_add(ordered, *cipher);
    /* libssh2 up to 1.11.1 can be made to overwrite memory through its ChaCha20. */
    for (char **cipher = ciphers; *cipher; cipher++)
        if (!strstr(*cipher, "-gcm") && !(for_libssh2 && strstr(*cipher, "chacha20")))
            g_strv_builder_add(ordered, *cipher);
    g_auto(GStrv) list = g_strv_builder_end(ordered);
    return g_strjoinv(",", list);
}

static uint64_t stamp_files(char **paths) {
    uint64_t stamp = 0;
    for (char **path = paths; path && *path; path++)
        stamp += io_file_stamp(*path);
    return stamp;
}

uint64_t account_stamp(const Account *account) {
    return stamp_files(account->identities) + stamp_files(account->known_hosts);
}
