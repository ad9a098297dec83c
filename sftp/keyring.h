/* The user's keys, in files and in the agent, and logging in with them through libssh2. */
#pragma once

#include <libssh2.h>

#include "sftp/account.h"

/* The code of an error that says that ssh has to take over from libssh2. */
#define NEEDS_SSH EPROTONOSUPPORT

typedef struct Keyring Keyring;

/* Needs no connection yet. Fails with NEEDS_SSH if libssh2 cannot use one of the keys. */
Keyring *keyring_new(const Account *account, LIBSSH2_SESSION *session, GError **error);
void keyring_free(Keyring *keyring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keyring, keyring_free)

/* Offers each key once, until the session is logged in. */
void keyring_offer(Keyring *keyring, Login *login);
