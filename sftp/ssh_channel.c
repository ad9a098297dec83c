/* libssh2 never touches the socket here, but reads and writes our buffers. A packet that it had
 * half sent would block every other, the window adjustments of a read among them. The buffers also
 * save most system calls. */
#include "sftp/ssh_channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "core/io.h"
#include "sftp/wire.h"

#define WINDOW_BYTES (64 * MIB)
#define BUFFER_BYTES (256 * KIB)

typedef struct {
    Transport transport;
    LIBSSH2_SESSION *session;
    LIBSSH2_CHANNEL *channel;
    int socket;
    bool ended;
    GByteArray *outgoing;
    bool held_back; /* a write was refused because `outgoing` was full */
    bool received;  /* since the last wait */
    size_t start, end;
    uint8_t incoming[BUFFER_BYTES];
} Channel;

static LIBSSH2_SEND_FUNC(collect) {
    g_byte_array_append(((Channel *)*abstract)->outgoing, buffer, (unsigned)length);
    return (ssize_t)length;
}

static LIBSSH2_RECV_FUNC(hand_out) {
    Channel *channel = *abstract;
    size_t count = MIN(length, channel->end - channel->start);
    memcpy(buffer, channel->incoming + channel->start, count);
    channel->start += count;
    return count > 0 ? (ssize_t)count : -EAGAIN;
}

static void send_outgoing(Channel *channel) {
    GByteArray *outgoing = channel->outgoing;
    ssize_t sent =
        outgoing->len ? send(channel->socket, outgoing->data, outgoing->len, MSG_NOSIGNAL) : 0;
    channel->ended |= sent < 0 && errno != EAGAIN;
    if (sent > 0)
        g_byte_array_remove_range(outgoing, 0, (unsigned)sent);
}

static bool receive(Channel *channel) {
    if (channel->start < channel->end)
        return false;
    ssize_t got = recv(channel->socket, channel->incoming, sizeof channel->incoming, 0);
    channel->ended |= got == 0 || (got < 0 && errno != EAGAIN);
    channel->start = 0;
    channel->end = (size_t)MAX(got, 0);
    channel->received |= got > 0;
    return got > 0;
}

static ssize_t channel_read(Transport *transport, void *out, size_t length) {
    Channel *channel = (Channel *)transport;
    ssize_t got = libssh2_channel_read(channel->channel, out, length);
    if ((got == 0 || got == LIBSSH2_ERROR_EAGAIN) && receive(channel))
        got = libssh2_channel_read(channel->channel, out, length);
    if (got > 0)
        return got;
    bool broken = (got < 0 && got != LIBSSH2_ERROR_EAGAIN) || channel->outgoing->len > WINDOW_BYTES;
    return broken || channel->ended || libssh2_channel_eof(channel->channel) ? -1 : 0;
}

static ssize_t channel_write(Transport *transport, const void *data, size_t length) {
    Channel *channel = (Channel *)transport;
    size_t taken = 0;
    ssize_t count = 1;
    while (count > 0 && taken < length && channel->outgoing->len < BUFFER_BYTES) {
        count = libssh2_channel_write(channel->channel, (const char *)data + taken, length - taken);
        taken += (size_t)MAX(count, 0);
    }
    channel->held_back = count > 0 && taken < length;
    send_outgoing(channel);
    return count < 0 && count != LIBSSH2_ERROR_EAGAIN ? -1 : (ssize_t)taken;
}

static void channel_wait(Transport *transport, bool to_write, int wake, int milliseconds) {
    Channel *channel = (Channel *)transport;
    /* What arrived may have opened the server's window. */
    if (channel->received) {
        channel->received = false;
        return;
    }
    bool sends = channel->outgoing->len > 0 || channel->held_back;
    struct pollfd events[] = {{channel->socket, (short)(POLLIN | (sends ? POLLOUT : 0))},
                              {wake, POLLIN}};
    poll(events, G_N_ELEMENTS(events), milliseconds);
}

void ssh_session_end(LIBSSH2_SESSION *session, int socket) {
    /* libssh2 frees nothing while it hopes for the server's goodbye. */
    shutdown(socket, SHUT_RDWR);
    libssh2_session_set_blocking(session, true);
    libssh2_session_free(session);
    fd_close(&socket);
}

static void use_buffers(LIBSSH2_SESSION *session, void *sender, void *receiver) {
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    libssh2_session_callback_set(session, LIBSSH2_CALLBACK_SEND, sender);
    libssh2_session_callback_set(session, LIBSSH2_CALLBACK_RECV, receiver);
    G_GNUC_END_IGNORE_DEPRECATIONS
}

static LIBSSH2_RECV_FUNC(hang_up) {
    return -ECONNRESET;
}

static void channel_close(Transport *transport) {
    g_autofree Channel *channel = (Channel *)transport;
    libssh2_session_disconnect(channel->session, "done");
    send_outgoing(channel);
    use_buffers(channel->session, collect, hang_up);
    ssh_session_end(channel->session, channel->socket);
    g_byte_array_unref(channel->outgoing);
}

/* A write takes no more than the server's window and packet size allow. */
static bool greet(LIBSSH2_CHANNEL *channel) {
    ssize_t count = 1;
    for (size_t sent = 0; count > 0 && sent < SFTP_GREETING_BYTES; sent += (size_t)count)
        count = libssh2_channel_write(channel, &SFTP_GREETING[sent], SFTP_GREETING_BYTES - sent);
    return count > 0;
}

Transport *ssh_channel_open(LIBSSH2_SESSION *session, int socket, GError **error) {
    LIBSSH2_CHANNEL *opened =
        libssh2_channel_open_ex(session, "session", strlen("session"), WINDOW_BYTES,
                                LIBSSH2_CHANNEL_PACKET_DEFAULT, NULL, 0);
    if (opened)
        libssh2_channel_handle_extended_data2(opened, LIBSSH2_CHANNEL_EXTENDED_DATA_IGNORE);
    if (!opened || libssh2_channel_subsystem(opened, "sftp") != 0 || !greet(opened)) {
        error_set(error, CUT, "the login was accepted, but the server did not start SFTP");
        return NULL;
    }
    const char *banner = libssh2_session_banner_get(session);
    Channel *channel = g_new0(Channel, 1);
    channel->transport = (Transport){channel_read, channel_write, channel_wait, channel_close,
                                     banner && g_str_has_prefix(banner, "SSH-2.0-OpenSSH")};
    channel->session = session;
    channel->channel = opened;
    channel->socket = socket;
    channel->outgoing = g_byte_array_new();
    *libssh2_session_abstract(session) = channel;
    libssh2_session_set_blocking(session, false);
    use_buffers(session, collect, hand_out);
    return &channel->transport;
}
