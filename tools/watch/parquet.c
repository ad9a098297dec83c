#include "tools/watch/parquet.h"

#include <sys/mman.h>

#include "core/io.h"

#define MAGIC "PAR1"
#define LARGEST_FOOTER (256 * MIB)
#define STEP_BYTES (256 * KIB)

typedef struct {
    uint32_t footer_length;
    char magic[4];
} Trailer;

struct Parquet {
    int fd;
    char *select;
    uint64_t footer_start;
    uint8_t *footer;
    size_t footer_length;
};

static bool copy_failed(GError **error) {
    return error_from_errno(error, "cannot keep a local copy of it (TMPDIR says where)");
}

static bool read_footer(Parquet *parquet, uint64_t size, GError **error) {
    Trailer trailer = {0};
    if (size > sizeof trailer &&
        !io_read_at(parquet->fd, &trailer, sizeof trailer, size - sizeof trailer))
        return copy_failed(error);
    size_t length = parquet->footer_length = GUINT32_FROM_LE(trailer.footer_length);
    if (memcmp(trailer.magic, MAGIC, sizeof trailer.magic) != 0 || length == 0 ||
        length > size - sizeof trailer || length > LARGEST_FOOTER)
        return error_set(error, EBADMSG,
                         "it does not end as a Parquet file does; is it cut short, or encrypted?");
    parquet->footer_start = size - sizeof trailer - length;
    parquet->footer = g_malloc(length);
    return io_read_at(parquet->fd, parquet->footer, length, parquet->footer_start) ||
           copy_failed(error);
}

static bool copy_in(Parquet *parquet, Input *input, GError **error) {
    g_autofree char *step = g_malloc(STEP_BYTES);
    uint64_t size = 0;
    for (ssize_t got; (got = input->read(input, step, STEP_BYTES, error)) != 0;
         size += (uint64_t)got) {
        if (got < 0)
            return false;
        if (!io_write_at(parquet->fd, step, (size_t)got, size))
            return copy_failed(error);
    }
    return read_footer(parquet, size, error);
}

Parquet *parquet_fetch(Input *input, const char *temp_folder, GError **error) {
    g_autoptr(Parquet) parquet = g_new0(Parquet, 1);
    parquet->fd =
        temp_folder ? io_open_temporary(temp_folder) : memfd_create("parquet", MFD_CLOEXEC);
    /* DuckDB would read wildcards and partitions into the file's own name. */
    parquet->select = g_strdup_printf(
        "SELECT * FROM read_parquet('/proc/self/fd/%d', hive_partitioning = false)", parquet->fd);
    return (parquet->fd >= 0 || copy_failed(error)) && copy_in(parquet, input, error)
               ? g_steal_pointer(&parquet)
               : NULL;
}

void parquet_free(Parquet *parquet) {
    fd_close(&parquet->fd);
    g_free(parquet->select);
    g_free(parquet->footer);
    g_free(parquet);
}

static bool put_footer(const Parquet *parquet, Footer *footer, bool raw, GError **error) {
    if (!footer_rewrite(footer, parquet->footer, parquet->footer_length, raw, error))
        return false;
    GByteArray *bytes = footer->bytes;
    Trailer trailer = {GUINT32_TO_LE(bytes->len), {'P', 'A', 'R', '1'}};
    g_byte_array_append(bytes, (const uint8_t *)&trailer, sizeof trailer);
    return (io_write_at(parquet->fd, bytes->data, bytes->len, parquet->footer_start) &&
            ftruncate(parquet->fd, (off_t)(parquet->footer_start + bytes->len)) == 0) ||
           copy_failed(error);
}

static bool read_raw(Parquet *parquet, const DuckSession *session, bool only_micros, Rows *rows,
                     GError **error) {
    g_auto(Footer) footer = {0};
    if (!put_footer(parquet, &footer, true, error))
        return false;
    const Leaf *leaves = (const Leaf *)(void *)footer.leaves->data;
    return query_rows(session, parquet->select, footer.names,
                      (Leaves){leaves, leaves + footer.leaves->len, only_micros}, rows, error);
}

bool parquet_read(Parquet *parquet, const DuckSession *session, Rows *rows, GError **error) {
    return read_raw(parquet, session, false, rows, error);
}

static bool ignore_columns(Rows *rows, const Column *columns, unsigned count, GError **error) {
    return true;
}

static bool ignore_row(Rows *rows, const Value *values, GError **error) {
    return true;
}

bool parquet_as_records(Parquet *parquet, const DuckSession *session, const char *attribute,
                        const char *file_name, GError **error) {
    g_auto(Footer) footer = {0}, again = {0};
    if (!put_footer(parquet, &footer, false, error))
        return false;
    /* SQL gets these in microseconds, so they are first read to see that nothing is lost. */
    if (footer.has_nanos &&
        (!read_raw(parquet, session, true, &(Rows){ignore_columns, ignore_row}, error) ||
         !put_footer(parquet, &again, false, error)))
        return false;
    return query_as_records(session, parquet->select, footer.names, attribute, file_name, error);
}
