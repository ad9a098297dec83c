/* The transport through libssh2. */
#pragma once

#include "sftp/keyring.h"
#include "sftp/transport.h"

/* If it fails with NEEDS_SSH, no credential was sent. */
Transport *ssh_library_dial(const Account *account, Dial *dial, GError **error);
