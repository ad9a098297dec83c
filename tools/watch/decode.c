#include "tools/watch/decode.h"

#include "core/in_place.h"
#include "tools/watch/parquet.h"

#define LARGEST_COPY_IN_MEMORY (4 * MIB)

/* Cuts off a name's ending if it is one of these. */
static bool take_ending(char *name, const char *const *endings) {
    char *dot = strrchr(name, '.');
    bool has = dot && g_strv_contains(endings, dot + 1);
    if (has)
        *dot = '\0';
    return has;
}

#define ENDINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool transform(const Decoder *decoder, const DuckSession *session, Records *records,
                      GError **error) {
    /* Not this host's zone, or the records would depend on where they are made. */
    duck_execute(session, "SET TimeZone = 'UTC'", NULL);
    return query_rows(session, decoder->transform, NULL, (Leaves){0}, records_rows(records),
                      error) ||
           error_prefix(error, "in --transform: ");
}

static bool decode_csv(const Decoder *decoder, const CsvOptions *options, Input *input,
                       Records *records, GError **error) {
    const char *name = records_heading(records)->file_name;
    if (!decoder->transform)
        return csv_read(input, options, name, records_rows(records), error);
    g_auto(DuckSession) session = {0};
    g_auto(TableRows) table = table_rows(&session, decoder->style.attribute, name);
    if (!duck_session_open(&session, decoder->duck, error) ||
        !csv_read(input, options, name, &table.rows, error))
        return false;
    return !table.appender ||
           (table_rows_finish(&table, error) && transform(decoder, &session, records, error));
}

static bool decode_parquet(const Decoder *decoder, Input *input, bool is_small, Records *records,
                           GError **error) {
    g_autoptr(Parquet) parquet =
        parquet_fetch(input, is_small ? NULL : decoder->temp_folder, error);
    g_auto(DuckSession) session = {0};
    if (!parquet || !duck_session_open(&session, decoder->duck, error))
        return false;
    if (!decoder->transform)
        return parquet_read(parquet, &session, records_rows(records), error);
    return parquet_as_records(parquet, &session, decoder->style.attribute,
                              records_heading(records)->file_name, error) &&
           transform(decoder, &session, records, error);
}

static bool decode(const Decoder *decoder, Object *listed, Records *records, GError **error) {
    g_autofree char *name = g_ascii_strdown(key_name(listed->key), -1);
    bool is_gzip = take_ending(name, ENDINGS("gz", "gzip"));
    bool is_zstd = !is_gzip && take_ending(name, ENDINGS("zst", "zstd"));
    CsvOptions csv = decoder->csv;
    if (take_ending(name, ENDINGS("tsv", "tab")))
        csv.likely = '\t';
    else if (take_ending(name, ENDINGS("psv")))
        csv.likely = '|';
    Format format = decoder->format != FORMAT_BY_NAME                        ? decoder->format
                    : csv.likely || take_ending(name, ENDINGS("csv", "txt")) ? FORMAT_CSV
                    : take_ending(name, ENDINGS("parquet", "parq", "pq"))    ? FORMAT_PARQUET
                                                                             : FORMAT_BY_NAME;
    if (format == FORMAT_BY_NAME)
        return error_set(error, EBADMSG,
                         "its name does not end in .csv, .tsv or .parquet; give --format, or leave "
                         "it out with --match");

    g_autoptr(Object) opened =
        store_open(decoder->transfers.store, listed, SMALL_FILE_BYTES, error);
    if (!opened)
        return false;
    if (opened->size != listed->size && listed->size > 0)
        return error_set(error, ESTALE, "it has changed");
    g_autoptr(Input) input = input_from_store(&decoder->transfers, opened);
    Input *stored = input;
    input = is_gzip ? input_gunzip(input) : is_zstd ? input_unzstd(input) : input;
    if (format == FORMAT_CSV && decoder->encoding)
        input = input_recode(input, decoder->encoding);
    bool is_small = !is_gzip && !is_zstd && opened->size <= LARGEST_COPY_IN_MEMORY;
    g_autoptr(GError) failure = NULL;
    if (format == FORMAT_CSV ? decode_csv(decoder, &csv, input, records, &failure)
                             : decode_parquet(decoder, input, is_small, records, &failure))
        return true;
    /* A bad file is not tried again, so it must not be one that was only damaged on its way. */
    if (error_code(failure) == EBADMSG && !input_check_rest(stored, error))
        return false;
    return error_copy(error, failure);
}

Records *decode_start(const Decoder *decoder, const char *file_name) {
    return records_new(&decoder->style, file_name, decoder->transform != NULL);
}

bool decode_file(const Decoder *decoder, Object *listed, Records *records, GError **error) {
    return decode(decoder, listed, records, error) && records_finish(records, error);
}
