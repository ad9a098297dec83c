/* Turns one stored file into records. Safe from any thread. */
#pragma once

#include "tools/watch/csv.h"
#include "tools/watch/duck.h"
#include "tools/watch/records.h"

typedef enum { FORMAT_BY_NAME, FORMAT_CSV, FORMAT_PARQUET } Format;

typedef struct {
    Transfers transfers;
    Format format;
    CsvOptions csv;
    const char *encoding;  /* NULL for UTF-8 */
    const char *transform; /* may be NULL */
    RecordStyle style;
    Duck *duck;
    const char *temp_folder;
} Decoder;

/* Gives empty records, which borrow `file_name`. */
Records *decode_start(const Decoder *decoder, const char *file_name);
/* EBADMSG if the file is at fault, and ESTALE if it has changed since it was listed. */
bool decode_file(const Decoder *decoder, Object *listed, Records *records, GError **error);
