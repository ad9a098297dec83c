/* The store behind sftp:// sources. */
#pragma once

#include "core/store.h"
#include "sftp/secrets.h"

typedef struct {
    char *authority;          /* all that stands before the path */
    char *user, *host, *port; /* the first and last may be NULL */
    char *path;               /* empty for the home folder, which is also /~ */
} SftpAddress;

/* `location` follows sftp://. `address` needs clearing even after a failure. */
bool sftp_address_parse(SftpAddress *address, const char *location, GError **error);
void sftp_address_clear(SftpAddress *address);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SftpAddress, sftp_address_clear)

/* A string that is NULL is found as ssh finds it. */
typedef struct {
    const char *identity, *known_hosts, *ssh_config, *ssh_command;
    SecretSource password, passphrase;
    unsigned connections;
    double retry_seconds;
    bool prefetch;   /* whatever the server is, a read does not consume a file */
    bool opens_once; /* no file is closed to make room for another, as that might consume it */
    Budget *budget;
} SftpOptions;

/* Makes no connection yet. It shares connections, or their number, with those of the `others`
 * that are on the same server; they may be stores of any kind. */
Store *sftp_store_new(const SftpAddress *address, const SftpOptions *options,
                      const GPtrArray *others, GError **error);

/* ssh runs this program again to ask for a secret. If that is why it runs, this answers and exits.
 */
void sftp_answer_ssh_if_asked(char **argv);
