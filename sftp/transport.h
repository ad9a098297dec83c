/* A stream of bytes to a server's SFTP subsystem, on which SFTP_GREETING has been sent. Used by one
 * thread at a time. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "sftp/secrets.h"

/* The code of an error after which another connection may do better. */
#define CUT ECONNRESET

typedef struct Transport Transport;
struct Transport {
    /* Neither waits. They give the bytes moved, which may be none, or -1 once it is cut. */
    ssize_t (*read)(Transport *transport, void *out, size_t length);
    ssize_t (*write)(Transport *transport, const void *data, size_t length);
    /* Until one of them may get further, or `wake` is readable. */
    void (*wait)(Transport *transport, bool to_write, int wake, int milliseconds);
    void (*close)(Transport *transport);
    bool is_openssh;
};

/* One attempt to connect and log in. It fails with EACCES if either side is not accepted. */
typedef struct {
    Login login;
    bool prefers_ssh;
    double patience; /* seconds that the server may be silent */

    pthread_mutex_t lock;
    int socket;
    bool called_off;
} Dial;

/* Names the socket that dial_call_off shuts down, or -1. False if it is called off already. */
bool dial_watch(Dial *dial, int socket);
/* From any thread. */
void dial_call_off(Dial *dial);
