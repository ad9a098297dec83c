/* relay LISTEN_PORT SERVER_PORT ROUND_TRIP_MS MB_PER_SECOND
 *
 * Makes loopback behave like a long link: each connection gets a delay and a rate limit. Bytes in
 * transit wait in a pipe and are spliced, so the relay takes little CPU from what it measures. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "core/io.h"
#include "core/sync.h"

#define PIPE_BYTES (1 << 20)
#define LARGEST_BURST (256 << 10)
/* How far a sender may run ahead of the link, as it does into a router's queue. */
#define QUEUE_SECONDS 0.003

static double one_way, bytes_per_second;
static int server_port;

typedef struct {
    double arrival;
    size_t length; /* 0 for the end of the stream */
} Burst;

typedef struct {
    int from, to, pipe[2];
    GQueue bursts;
    double link_free;
    bool ended, full;
} Direction;

static void receive(Direction *way) {
    ssize_t length = splice(way->from, NULL, way->pipe[1], NULL, LARGEST_BURST, SPLICE_F_NONBLOCK);
    way->full = length < 0 && errno == EAGAIN;
    if (way->full)
        return;
    way->ended = length <= 0;
    Burst *burst = g_new(Burst, 1);
    burst->length = way->ended ? 0 : (size_t)length;
    way->link_free = MAX(way->link_free, clock_now()) + (double)burst->length / bytes_per_second;
    burst->arrival = way->link_free + one_way;
    g_queue_push_tail(&way->bursts, burst);
}

/* Returns false at the end of the stream. */
static bool deliver(Direction *way) {
    g_autofree Burst *burst = g_queue_pop_head(&way->bursts);
    way->full = false;
    for (size_t left = burst->length; left > 0;) {
        ssize_t sent = splice(way->pipe[0], NULL, way->to, NULL, left, 0);
        if (sent <= 0) {
            shutdown(way->from, SHUT_RDWR);
            return false;
        }
        left -= (size_t)sent;
    }
    return burst->length > 0;
}

static void *carry(void *data) {
    Direction *way = data;
    if (pipe(way->pipe) != 0)
        g_error("pipe: %s", g_strerror(errno));
    /* The larger size needs privileges; with the smaller the link is a little slower. */
    if (fcntl(way->pipe[0], F_SETPIPE_SZ, 4 * PIPE_BYTES) < 0)
        fcntl(way->pipe[0], F_SETPIPE_SZ, PIPE_BYTES);
    for (bool open = true; open;) {
        const Burst *next = g_queue_peek_head(&way->bursts);
        double now = clock_now(), backlog = way->link_free - QUEUE_SECONDS - now;
        if (next && next->arrival <= now) {
            open = deliver(way);
            continue;
        }
        bool receives = !next || (!way->ended && !way->full && backlog <= 0);
        double wait = next ? next->arrival - now : 0.9;
        wait = backlog > 0 ? MIN(wait, backlog) : wait;
        struct pollfd incoming = {receives ? way->from : -1, POLLIN, 0};
        if (ppoll(&incoming, 1, &(struct timespec){0, (long)(wait * 1e9)}, NULL) > 0)
            receive(way);
    }
    shutdown(way->to, SHUT_WR);
    g_queue_clear_full(&way->bursts, g_free);
    close(way->pipe[0]);
    close(way->pipe[1]);
    return NULL;
}

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void *relay(void *data) {
    AUTO_CLOSE int client = GPOINTER_TO_INT(data);
    AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = loopback(server_port);
    /* TCP's handshake takes a round trip. */
    g_usleep((gulong)(2 * one_way * G_USEC_PER_SEC));
    if (connect(server, (struct sockaddr *)&address, sizeof address) != 0)
        return NULL;
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    Direction up = {.from = client, .to = server}, down = {.from = server, .to = client};
    pthread_t downstream = thread_start("down", carry, &down);
    carry(&up);
    pthread_join(downstream, NULL);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: relay LISTEN_PORT SERVER_PORT ROUND_TRIP_MS MB_PER_SECOND\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = loopback((int)g_ascii_strtoll(argv[1], NULL, 10));
    server_port = (int)g_ascii_strtoll(argv[2], NULL, 10);
    one_way = g_ascii_strtod(argv[3], NULL) / 2000;
    bytes_per_second = g_ascii_strtod(argv[4], NULL) * 1e6;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        perror("relay");
        return 1;
    }
    puts("ready");
    fflush(stdout);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (client >= 0)
            pthread_detach(thread_start("up", relay, GINT_TO_POINTER(client)));
    }
}
