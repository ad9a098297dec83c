/* The SFTP channel of a libssh2 session that is logged in. */
#pragma once

#include <libssh2.h>

#include "sftp/transport.h"

/* On success it takes over the session and the socket. */
Transport *ssh_channel_open(LIBSSH2_SESSION *session, int socket, GError **error);
/* Does not wait for the server. `socket` may be -1. */
void ssh_session_end(LIBSSH2_SESSION *session, int socket);
