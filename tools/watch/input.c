#include "tools/watch/input.h"

#include <zlib.h>
#include <zstd.h>

#include "core/reader.h"

#define STEP_BYTES (128 * KIB)

typedef struct {
    Input input;
    Reader *reader;
    uint64_t offset;
} Stored;

static ssize_t read_stored(Input *input, char *out, size_t room, GError **error) {
    Stored *stored = (Stored *)input;
    size_t length = MIN(room, reader_size(stored->reader) - stored->offset);
    /* A small file takes one request, whatever the steps in which it is read. */
    if (length > 0 && stored->offset == 0 && !reader_verify(stored->reader, true, error))
        return -1;
    if (length > 0 ? !reader_read(stored->reader, stored->offset, out, length, error)
                   : !reader_confirm(stored->reader, error))
        return -1;
    stored->offset += length;
    return (ssize_t)length;
}

static void free_stored(Input *input) {
    reader_free(((Stored *)input)->reader);
    g_free(input);
}

Input *input_from_store(const Transfers *transfers, Object *object) {
    return g_memdup2(&(Stored){{read_stored, free_stored}, reader_new(transfers, object)},
                     sizeof(Stored));
}

bool input_check_rest(Input *input, GError **error) {
    const Stored *stored = (Stored *)input;
    return reader_check_rest(stored->reader, stored->offset, error);
}

/* A layer that turns bytes into others. */
typedef struct Filter Filter;
struct Filter {
    Input input;
    Input *inner;
    const char *name;
    /* Moves both along. Sets `is_whole` if the bytes so far could be all. */
    bool (*step)(Filter *filter, char **out, size_t *room, GError **error);
    void (*close)(void *state);
    void *state;
    bool is_whole, ended;
    char *at;
    size_t left;
    char bytes[STEP_BYTES];
};

static bool refill(Filter *filter, GError **error) {
    filter->at = memmove(filter->bytes, filter->at, filter->left);
    ssize_t got = filter->inner->read(filter->inner, filter->at + filter->left,
                                      STEP_BYTES - filter->left, error);
    filter->left += (size_t)MAX(got, 0);
    filter->ended = got == 0;
    return got >= 0;
}

static ssize_t read_filtered(Input *input, char *out, size_t room, GError **error) {
    Filter *filter = (Filter *)input;
    for (char *at = out;;) {
        size_t left = filter->left;
        if ((left > 0 || !filter->is_whole) && !filter->step(filter, &at, &room, error))
            return -1;
        if (at > out)
            return at - out;
        if (filter->left < left)
            continue;
        if (filter->ended && filter->is_whole && left == 0)
            return 0;
        if (filter->ended ? !error_set(error, EBADMSG, "its %s data is cut short", filter->name)
                          : !refill(filter, error))
            return -1;
    }
}

static void free_filter(Input *input) {
    g_autofree Filter *filter = (Filter *)input;
    filter->close(filter->state);
    input_free(filter->inner);
}

static Filter *filter_new(Input *inner, const char *name, void *state, void (*close)(void *)) {
    Filter *filter = g_new0(Filter, 1);
    filter->input = (Input){read_filtered, free_filter};
    filter->inner = inner;
    filter->name = name;
    filter->state = state;
    filter->close = close;
    filter->at = filter->bytes;
    return filter;
}

static bool advance(Filter *filter, size_t taken, char **out, size_t *room, size_t given) {
    filter->at += taken;
    filter->left -= taken;
    *out += given;
    *room -= given;
    return true;
}

/* A file may be several streams, one after another. Each ends with its CRC. */
static bool inflate_step(Filter *filter, char **out, size_t *room, GError **error) {
    z_stream *stream = filter->state;
    if (filter->is_whole)
        inflateReset(stream);
    unsigned offered = (unsigned)MIN(*room, GIB);
    stream->next_in = (Bytef *)filter->at;
    stream->avail_in = (unsigned)filter->left;
    stream->next_out = (Bytef *)*out;
    stream->avail_out = offered;
    int status = inflate(stream, Z_NO_FLUSH);
    filter->is_whole = status == Z_STREAM_END;
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return error_set(error, EBADMSG, "it is not whole gzip: %s",
                         stream->msg ? stream->msg : zError(status));
    return advance(filter, filter->left - stream->avail_in, out, room, offered - stream->avail_out);
}

static void close_inflater(void *stream) {
    inflateEnd(stream);
    g_free(stream);
}

Input *input_gunzip(Input *inner) {
    z_stream *stream = g_new0(z_stream, 1);
    if (inflateInit2(stream, MAX_WBITS + 16) != Z_OK)
        g_error("out of memory");
    Filter *filter = filter_new(inner, "gzip", stream, close_inflater);
    filter->step = inflate_step;
    return &filter->input;
}

static bool zstd_step(Filter *filter, char **out, size_t *room, GError **error) {
    ZSTD_inBuffer from = {filter->at, filter->left, 0};
    ZSTD_outBuffer to = {*out, *room, 0};
    size_t status = ZSTD_decompressStream(filter->state, &to, &from);
    filter->is_whole = status == 0;
    if (ZSTD_isError(status))
        return error_set(error, EBADMSG, "it is not whole zstd: %s", ZSTD_getErrorName(status));
    return advance(filter, from.pos, out, room, to.pos);
}

static void close_zstd(void *stream) {
    ZSTD_freeDStream(stream);
}

Input *input_unzstd(Input *inner) {
    Filter *filter = filter_new(inner, "zstd", ZSTD_createDStream(), close_zstd);
    filter->step = zstd_step;
    return &filter->input;
}

/* Some encodings hold each letter back, in case an accent follows, until they are told the end. */
static bool recode_step(Filter *filter, char **out, size_t *room, GError **error) {
    filter->is_whole = filter->ended && filter->left == 0;
    char **in = filter->is_whole ? NULL : &filter->at;
    return g_iconv(filter->state, in, &filter->left, out, room) != (size_t)-1 || errno != EILSEQ ||
           error_set(error, EBADMSG, "it is not %s text, as --encoding says", filter->name);
}

static void close_recoder(void *converter) {
    g_iconv_close(converter);
}

Input *input_recode(Input *inner, const char *encoding) {
    Filter *filter = filter_new(inner, encoding, g_iconv_open("UTF-8", encoding), close_recoder);
    filter->step = recode_step;
    return &filter->input;
}

bool encoding_is_known(const char *encoding) {
    GIConv converter = g_iconv_open("UTF-8", encoding);
    return converter != (GIConv)-1 && g_iconv_close(converter) == 0;
}
