/* Whom to log in as, where and with what: the URL and options, resolved by `ssh -G` so that the
 * user's ssh configuration holds. Immutable. */
#pragma once

#include "sftp/store.h"

typedef struct {
    char *label;       /* [USER@]HOST[:PORT], as it was given */
    GStrv command;     /* ssh with its options, but no destination yet */
    char *destination; /* the host as it was given */
    bool own_command;  /* the user chose it, so nothing below is known */
    int folder;        /* where that command was given, or -1 */

    char *user, *host, *port;
    GHashTable *settings; /* what ssh -G printed, by keyword */
    GStrv identities, known_hosts;
} Account;

Account *account_new(const SftpAddress *address, const SftpOptions *options, GError **error);
void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

/* NULL if it is unset or "none". */
const char *account_setting(const Account *account, const char *keyword);
bool account_says_yes(const Account *account, const char *keyword);
/* Whether both lead to one server, by the same way. */
bool account_shares_server(const Account *account, const Account *other);
/* The configured ciphers, with the fastest first. */
char *account_ciphers(const Account *account, bool for_libssh2);
/* Changes when a key or a file of known hosts does. */
uint64_t account_stamp(const Account *account);

/* Runs one of OpenSSH's programs to its end. */
bool openssh_run(char **words, char **output, char **complaint, int *status, GError **error);
