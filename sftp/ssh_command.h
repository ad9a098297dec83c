/* The transport through `ssh -s sftp`. */
#pragma once

#include "sftp/account.h"
#include "sftp/transport.h"

Transport *ssh_command_dial(const Account *account, Dial *dial, GError **error);
