/* SFTP version 3 as bytes: requests are built here, and replies, which are not trusted, parsed. */
#pragma once

#include "core/buffer.h"

/* Four times what OpenSSH allows. */
#define LARGEST_PACKET MIB
#define LARGEST_HANDLE 1024
/* The first packet of a session. */
#define SFTP_GREETING "\0\0\0\5\1\0\0\0\3"
#define SFTP_GREETING_BYTES (sizeof SFTP_GREETING - 1)

typedef enum {
    FXP_VERSION = 2,
    FXP_OPEN,
    FXP_CLOSE,
    FXP_READ,
    FXP_WRITE,
    FXP_LSTAT,
    FXP_FSTAT,
    FXP_SETSTAT,
    FXP_FSETSTAT,
    FXP_OPENDIR,
    FXP_READDIR,
    FXP_REMOVE,
    FXP_MKDIR,
    FXP_RMDIR,
    FXP_REALPATH,
    FXP_STAT,
    FXP_RENAME,
    FXP_READLINK,
    FXP_SYMLINK,
    FXP_STATUS = 101,
    FXP_HANDLE,
    FXP_DATA,
    FXP_NAME,
    FXP_ATTRS,
    FXP_EXTENDED = 200,
    FXP_EXTENDED_REPLY,
} PacketType;

enum { FXF_READ = 1, FXF_WRITE = 2, FXF_APPEND = 4, FXF_CREAT = 8, FXF_TRUNC = 16, FXF_EXCL = 32 };
enum { HAS_SIZE = 1, HAS_OWNER = 2, HAS_MODE = 4, HAS_TIMES = 8 };

typedef struct {
    uint32_t has;
    uint64_t size;
    uint32_t uid, gid, mode, atime, mtime;
} Attributes;

/* Bytes being read. Taking more than is left gives zeros, and marks it as broken. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool broken;
} Span;

uint32_t span_take_u32(Span *span);
uint64_t span_take_u64(Span *span);
Span span_take_string(Span *span);
bool span_is(Span span, const char *text);

/* A request. Reference counted, and not changed once it is sent, so it can be sent again. */
typedef struct {
    GByteArray *head; /* from its type on, with room for the id */
    PacketType answer;
    GBytes *payload; /* follows the head */
    Buffer *sink;    /* takes the data of the answer */
    uint64_t sink_offset;
    uint32_t weight; /* the file bytes that it moves */
    bool bulk;       /* others may overtake it */
    bool slow;       /* the server may be silent for long over it */
} Call;

Call *call_new(PacketType type, PacketType answer);
Call *call_on_path(PacketType type, PacketType answer, const char *path);
Call *call_ref(Call *call);
void call_unref(Call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_unref)

void call_add_u32(Call *call, uint32_t value);
void call_add_u64(Call *call, uint64_t value);
void call_add_string(Call *call, const void *bytes, size_t length);
void call_add_text(Call *call, const char *text);
void call_add_attributes(Call *call, const Attributes *attributes);
void call_serialize(const Call *call, uint32_t id, GByteArray *out);

typedef struct {
    char *name; /* a zero byte in it is given as a slash, which no name may have either */
    Attributes attributes;
} Name;

typedef struct {
    PacketType type;
    uint32_t id;
    uint32_t status;
    size_t data_length;
    GBytes *bytes; /* a handle, a status's message, or the rest of a version or extended reply */
    Attributes attributes;
    GArray *names;
} Reply;

/* `packet` starts at the type. The bytes of a data reply are not copied, but shown in `data`. */
Reply *reply_parse(Span packet, Span *data, GError **error);
void reply_free(Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_free)
Span reply_span(const Reply *reply);

/* The server's answer to whatever it has no better status for. */
#define REFUSED EREMOTEIO
/* Turns a status other than success into an error. The end of a file or folder is ENODATA. */
bool reply_check(const Reply *reply, GError **error);
