/* What the user's files of known hosts say about a server. ssh-keygen reads them, because libssh2
 * knows neither patterns nor revocations. */
#pragma once

#include "sftp/account.h"

typedef struct KnownHost KnownHost;

KnownHost *known_host_load(const Account *account, GError **error);
void known_host_free(KnownHost *known);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownHost, known_host_free)

bool known_host_has_authority(const KnownHost *known);
/* The configured host key algorithms that fit a key on file, or all if there is none. */
char *known_host_algorithms(const KnownHost *known);
bool known_host_verify(const KnownHost *known, const void *key, size_t length, GError **error);

typedef enum { HOST_KEY_UNKNOWN, HOST_KEY_CHANGED, HOST_KEY_REVOKED } HostKeyFault;
bool host_key_refuse(HostKeyFault fault, const char *fingerprint, GError **error);
