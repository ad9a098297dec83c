/* One file's records, as its sink will take them. They are held until they are poured, in memory
 * and then in a temporary file. Used by one thread at a time. */
#pragma once

#include "core/buffer.h"
#include "tools/watch/rows.h"

#define OP_ATTRIBUTE "__op"
#define ROW_HASH_BYTES 16

typedef enum { AS_JSON, AS_COPY } Encoding;

typedef struct {
    Encoding encoding;
    const char *attribute; /* that has the file's name */
    GStrv primary_key;     /* may be NULL */
    Budget *budget;
} RecordStyle;

typedef struct Records Records;

/* With `has_attribute`, a column of that name is the attribute itself. */
Records *records_new(const RecordStyle *style, const char *file_name, bool has_attribute);
void records_free(Records *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Records, records_free)

Rows *records_rows(Records *records);
/* Has `flush` called whenever some are ready, to pour them. */
void records_set_flush(Records *records, bool (*flush)(void *data, GError **error), void *data);
/* Once all rows are in. */
bool records_finish(Records *records, GError **error);

typedef struct {
    const char *file_name;
    GStrv names;
    const char **sql_types;
    GStrv key_names; /* NULL with no primary key */
} Heading;

const Heading *records_heading(const Records *records);

typedef enum { CHANGE_NONE, CHANGE_INSERT, CHANGE_UPDATE } Change;
/* Tells how a row differs from the last one with its key. */
typedef bool (*RowJudge)(void *data, const void *key, size_t key_length, const uint8_t *hash,
                         Change *change, GError **error);

/* Hands on the records so far, in pieces that need not end with one, and forgets them. `count`
 * grows by their number. */
bool records_pour(Records *records, RowJudge judge, void *judge_data, PieceVisitor take, void *data,
                  uint64_t *count, GError **error);
