#include "sftp/wire.h"

#include <sys/stat.h>

#define HAS_EXTENSIONS 0x80000000U
#define LONGEST_MESSAGE 300

static Span span_take(Span *span, size_t length) {
    if (length > span->left) {
        *span = (Span){.broken = true};
        return *span;
    }
    Span taken = {span->at, length, span->broken};
    if (length > 0)
        span->at += length;
    span->left -= length;
    return taken;
}

static uint64_t take_number(Span *span, size_t bytes) {
    Span digits = span_take(span, bytes);
    uint64_t value = 0;
    for (size_t i = 0; i < digits.left; i++)
        value = value << 8 | digits.at[i];
    return value;
}

uint32_t span_take_u32(Span *span) {
    return (uint32_t)take_number(span, 4);
}

uint64_t span_take_u64(Span *span) {
    return take_number(span, 8);
}

Span span_take_string(Span *span) {
    return span_take(span, span_take_u32(span));
}

bool span_is(Span span, const char *text) {
    return span.at && span.left == strlen(text) && memcmp(span.at, text, span.left) == 0;
}

Call *call_new(PacketType type, PacketType answer) {
    Call *call = g_atomic_rc_box_new0(Call);
    call->head = g_byte_array_append(g_byte_array_sized_new(64), &(uint8_t){(uint8_t)type}, 1);
    call->answer = answer;
    call_add_u32(call, 0);
    return call;
}

Call *call_on_path(PacketType type, PacketType answer, const char *path) {
    Call *call = call_new(type, answer);
    call_add_text(call, path);
    return call;
}

Call *call_ref(Call *call) {
    return g_atomic_rc_box_acquire(call);
}

static void call_clear(void *data) {
    Call *call = data;
    g_byte_array_unref(call->head);
    g_clear_pointer(&call->payload, g_bytes_unref);
    g_clear_pointer(&call->sink, buffer_unref);
}

void call_unref(Call *call) {
    g_atomic_rc_box_release_full(call, call_clear);
}

static void append_u32(GByteArray *out, uint32_t value) {
    g_byte_array_append(out, (const uint8_t *)&(uint32_t){GUINT32_TO_BE(value)}, 4);
}

void call_add_u32(Call *call, uint32_t value) {
    append_u32(call->head, value);
}

void call_add_u64(Call *call, uint64_t value) {
    call_add_u32(call, (uint32_t)(value >> 32));
    call_add_u32(call, (uint32_t)value);
}

void call_add_string(Call *call, const void *bytes, size_t length) {
    call_add_u32(call, (uint32_t)length);
    g_byte_array_append(call->head, bytes, (unsigned)length);
}

void call_add_text(Call *call, const char *text) {
    call_add_string(call, text, strlen(text));
}

void call_add_attributes(Call *call, const Attributes *attributes) {
    call_add_u32(call, attributes->has & (HAS_SIZE | HAS_MODE | HAS_TIMES));
    if (attributes->has & HAS_SIZE)
        call_add_u64(call, attributes->size);
    if (attributes->has & HAS_MODE)
        call_add_u32(call, attributes->mode);
    if (attributes->has & HAS_TIMES) {
        call_add_u32(call, attributes->atime);
        call_add_u32(call, attributes->mtime);
    }
}

void call_serialize(const Call *call, uint32_t id, GByteArray *out) {
    size_t length = 0;
    const uint8_t *payload = call->payload ? g_bytes_get_data(call->payload, &length) : NULL;
    append_u32(out, (uint32_t)(call->head->len + length));
    g_byte_array_append(out, call->head->data, 1);
    append_u32(out, id);
    g_byte_array_append(out, call->head->data + 5, call->head->len - 5);
    if (length > 0)
        g_byte_array_append(out, payload, (unsigned)length);
}

static Attributes take_attributes(Span *span) {
    Attributes attributes = {.has = span_take_u32(span)};
    if (attributes.has & HAS_SIZE)
        attributes.size = span_take_u64(span);
    if (attributes.has & HAS_OWNER) {
        attributes.uid = span_take_u32(span);
        attributes.gid = span_take_u32(span);
    }
    if (attributes.has & HAS_MODE)
        attributes.mode = span_take_u32(span) & (S_IFMT | ALLPERMS);
    if (attributes.has & HAS_TIMES) {
        attributes.atime = span_take_u32(span);
        attributes.mtime = span_take_u32(span);
    }
    uint64_t strings = attributes.has & HAS_EXTENSIONS ? 2 * (uint64_t)span_take_u32(span) : 0;
    while (strings-- > 0 && !span->broken)
        span_take_string(span);
    /* No file is that large. Servers that do not know a size send -1. */
    if (attributes.size > INT64_MAX / 2) {
        attributes.has &= ~(uint32_t)HAS_SIZE;
        attributes.size = 0;
    }
    return attributes;
}

/* The line is meant to look like one of `ls -l`. */
static uint32_t type_in_line(Span line) {
    if (line.left < 10 || (line.at[1] != 'r' && line.at[1] != '-'))
        return 0;
    return *line.at == 'd' ? S_IFDIR : *line.at == 'l' ? S_IFLNK : *line.at == '-' ? S_IFREG : 0;
}

static void name_clear(void *name) {
    g_free(((Name *)name)->name);
}

static GArray *take_names(Span *span) {
    GArray *names = g_array_new(false, false, sizeof(Name));
    g_array_set_clear_func(names, name_clear);
    for (uint32_t count = span_take_u32(span); count > 0 && !span->broken; count--) {
        Span text = span_take_string(span);
        Span line = span_take_string(span);
        Name name = {g_malloc0(text.left + 1), take_attributes(span)};
        for (size_t i = 0; i < text.left; i++)
            name.name[i] = (char)(text.at[i] ? text.at[i] : '/');
        if (!(name.attributes.mode & S_IFMT))
            name.attributes.mode |= type_in_line(line);
        g_array_append_val(names, name);
    }
    return names;
}

static bool take_body(Reply *reply, Span *packet, Span *data) {
    Span kept = {0};
    switch (reply->type) {
    case FXP_STATUS:
        reply->status = span_take_u32(packet);
        /* Some servers end here. */
        kept = span_take_string(&(Span){packet->at, packet->left});
        kept.left = MIN(kept.left, LONGEST_MESSAGE);
        break;
    case FXP_HANDLE:
        kept = span_take_string(packet);
        packet->broken |= kept.left > LARGEST_HANDLE;
        break;
    case FXP_DATA:
        *data = span_take_string(packet);
        reply->data_length = data->left;
        break;
    case FXP_NAME:
        reply->names = take_names(packet);
        break;
    case FXP_ATTRS:
        reply->attributes = take_attributes(packet);
        break;
    case FXP_VERSION:
    case FXP_EXTENDED_REPLY:
        kept = *packet;
        break;
    default:
        return false;
    }
    reply->bytes = g_bytes_new(kept.at, kept.left);
    return !packet->broken;
}

Reply *reply_parse(Span packet, Span *data, GError **error) {
    g_autoptr(Reply) reply = g_new0(Reply, 1);
    reply->type = (PacketType)take_number(&packet, 1);
    reply->id = span_take_u32(&packet);
    if (take_body(reply, &packet, data))
        return g_steal_pointer(&reply);
    error_set(error, EPROTO, "the server sent a malformed packet of type %d", reply->type);
    return NULL;
}

void reply_free(Reply *reply) {
    g_clear_pointer(&reply->bytes, g_bytes_unref);
    g_clear_pointer(&reply->names, g_array_unref);
    g_free(reply);
}

Span reply_span(const Reply *reply) {
    Span span = {0};
    span.at = g_bytes_get_data(reply->bytes, &span.left);
    return span;
}

static int errno_of(uint32_t status) {
    /* From 9 on they belong to later versions, but servers use them with this one too. */
    static const int codes[] = {[1] = ENODATA,    [2] = ENOENT,  [3] = EACCES,  [5] = EINVAL,
                                [8] = EOPNOTSUPP, [10] = ENOENT, [11] = EEXIST, [12] = EROFS,
                                [14] = ENOSPC,    [15] = EDQUOT, [17] = EBUSY,  [18] = ENOTEMPTY,
                                [19] = ENOTDIR,   [20] = EINVAL, [21] = ELOOP,  [24] = EISDIR};
    return status < G_N_ELEMENTS(codes) && codes[status] ? codes[status] : REFUSED;
}

bool reply_check(const Reply *reply, GError **error) {
    if (reply->type != FXP_STATUS || reply->status == 0)
        return true;
    Span message = reply_span(reply);
    int code = errno_of(reply->status);
    if (message.left == 0)
        return error_set(error, code, "the server says: %s", g_strerror(code));
    g_autofree char *text = g_utf8_make_valid((const char *)message.at, (gssize)message.left);
    return error_set(error, code, "the server says: %s", text);
}
