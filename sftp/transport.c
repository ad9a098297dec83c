#include "sftp/transport.h"

#include <sys/socket.h>

#include "core/sync.h"

bool dial_watch(Dial *dial, int socket) {
    LOCKED(&dial->lock);
    dial->socket = socket;
    return !dial->called_off;
}

void dial_call_off(Dial *dial) {
    LOCKED(&dial->lock);
    dial->called_off = true;
    if (dial->socket >= 0)
        shutdown(dial->socket, SHUT_RDWR);
}
