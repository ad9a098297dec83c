/* The layers between a stored file and its text. The first byte chooses one, and the second the
 * pieces in which the bytes come, which must not matter. */
#include <zlib.h>
#include <zstd.h>

#include "tests/fuzz/bytes.h"
#include "tests/fuzz/target.h"

#define MOST_UNPACKED MIB

static const char *const layers[] = {"gzip",   "zstd",  "UTF-16LE",   "CP1252",
                                     "CP1258", "CP932", "ISO-2022-JP"};

/* NULL if the bytes are refused. Gives only the start of what is too much. */
static GBytes *unpack(unsigned layer, const void *at, size_t length, size_t step) {
    Bytes bytes = bytes_as_input(at, length, step);
    g_autoptr(Input) input = layer == 0   ? input_gunzip(&bytes.input)
                             : layer == 1 ? input_unzstd(&bytes.input)
                                          : input_recode(&bytes.input, layers[layer]);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    char out[4096];
    size_t room = MIN(step + 16, sizeof out);
    for (ssize_t got; text->len < MOST_UNPACKED && (got = input->read(input, out, room, &error));) {
        if (got < 0) {
            g_assert(error_code(error) == EBADMSG);
            return NULL;
        }
        g_string_append_len(text, out, got);
    }
    return g_bytes_new(text->str, MIN(text->len, MOST_UNPACKED));
}

static size_t pack(unsigned layer, const uint8_t *text, size_t length, uint8_t *out, size_t room) {
    if (layer == 1)
        return ZSTD_compress(out, room, text, length, 1);
    z_stream stream = {(Bytef *)text, (unsigned)length, .next_out = out, (unsigned)room};
    deflateInit2(&stream, 1, Z_DEFLATED, 9 + 16, 1, Z_DEFAULT_STRATEGY);
    g_assert(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

static void check_packing(unsigned layer, const uint8_t *text, size_t length, size_t step) {
    size_t room = 2 * length + 200;
    g_autofree uint8_t *packed = g_malloc(room);
    size_t first = pack(layer, text, length / 2, packed, room);
    size_t size =
        first + pack(layer, text + length / 2, length - length / 2, packed + first, room - first);
    g_autoptr(GBytes) found = unpack(layer, packed, size, step), given = g_bytes_new(text, length);
    g_assert(found && g_bytes_equal(found, given));
    size_t cut = (length * 31 + step) % size;
    g_assert(cut == first || !unpack(layer, packed, cut, step));

    g_autoptr(GBytes) whole = unpack(layer, text, length, length + 1);
    g_autoptr(GBytes) pieced = unpack(layer, text, length, step);
    g_assert(!whole || !pieced || g_bytes_equal(whole, pieced));
}

static void check_recoding(unsigned layer, const uint8_t *text, size_t length, size_t step) {
    gsize size = 0;
    g_autofree char *wanted =
        g_convert((const char *)text, (gssize)length, "UTF-8", layers[layer], NULL, &size, NULL);
    g_autoptr(GBytes) found = unpack(layer, text, length, step);
    g_autoptr(GBytes) expected = g_bytes_new(wanted, wanted ? size : 0);
    g_assert(wanted ? found && g_bytes_equal(found, expected) : !found);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    if (length < 2)
        return 0;
    unsigned layer = bytes[0] % G_N_ELEMENTS(layers);
    (layer < 2 ? check_packing : check_recoding)(layer, bytes + 2, length - 2, bytes[1] + 1U);
    return 0;
}
