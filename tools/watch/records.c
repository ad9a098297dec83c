#include "tools/watch/records.h"

#include <openssl/evp.h>

#include "core/future.h"
#include "tools/watch/escape.h"

#define BATCH_BYTES BLOCK_BYTES

/* With a primary key, this and the key come before each record, which then lacks its ending. */
typedef struct {
    size_t key_length, length;
    uint8_t hash[ROW_HASH_BYTES];
} Frame;

struct Records {
    Rows rows;
    const RecordStyle *style;
    bool has_attribute;
    Heading heading;
    unsigned count;  /* of the columns that rows have */
    GString **leads; /* what comes before each one's value */
    GString *tail;
    size_t fixed_bytes; /* the most that a record takes beside its values */
    GArray *key_columns, *hashed_columns;
    EVP_MD_CTX *digest;
    EVP_MD *algorithm;

    GString *batch, *scratch;
    Buffer *spool;
    uint64_t spooled_rows;
    bool (*flush)(void *data, GError **error);
    void *flush_data;
};

static char *put_escaped(const Records *records, char *out, const char *text, size_t length) {
    return (records->style->encoding == AS_JSON ? escape_json : escape_copy)(out, text, length);
}

static void append_text(const Records *records, GString *to, const char *text) {
    g_autofree char *escaped = g_malloc(ESCAPED_BYTES(strlen(text)));
    g_string_append_len(to, escaped, put_escaped(records, escaped, text, strlen(text)) - escaped);
}

static GString *lead_of(const Records *records, unsigned index) {
    bool is_json = records->style->encoding == AS_JSON;
    GString *lead = g_string_new(is_json ? (index > 0 ? "," : "{") : (index > 0 ? "\t" : ""));
    if (is_json) {
        append_text(records, lead, records->heading.names[index]);
        g_string_append_c(lead, ':');
    }
    return lead;
}

static int compare_names(const void *a, const void *b, void *names) {
    return strcmp(((char **)names)[*(const unsigned *)a], ((char **)names)[*(const unsigned *)b]);
}

static bool find_key(Records *records, GError **error) {
    Heading *heading = &records->heading;
    GStrv wanted = records->style->primary_key;
    heading->key_names = g_new0(char *, g_strv_length(wanted) + 1);
    for (unsigned i = 0; wanted[i]; i++) {
        int column = column_find(heading->names, wanted[i]);
        if (column < 0)
            return error_set(error, EBADMSG,
                             "it has no column '%s', which --primary-key names; its first is '%s'",
                             wanted[i], heading->names[0]);
        heading->key_names[i] = g_strdup(heading->names[column]);
        g_array_append_val(records->key_columns, column);
    }
    /* By name, so that a row is the same whatever the order of its columns, and its file. */
    for (unsigned i = 0; i < records->count; i++)
        if (!g_str_equal(heading->names[i], records->style->attribute))
            g_array_append_val(records->hashed_columns, i);
    g_array_sort_with_data(records->hashed_columns, compare_names, heading->names);
    records->algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
    records->digest = EVP_MD_CTX_new();
    return true;
}

static bool begin(Rows *rows, const Column *columns, unsigned count, GError **error) {
    Records *records = (Records *)rows;
    const RecordStyle *style = records->style;
    Heading *heading = &records->heading;
    const char *reserved[3] = {0}, **next = reserved;
    if (style->primary_key)
        *next++ = OP_ATTRIBUTE;
    *next = records->has_attribute ? NULL : style->attribute;
    heading->names = g_renew(char *, column_names_settle(columns, count, reserved), count + 2);
    heading->names[count] = g_strv_contains((const char **)heading->names, style->attribute)
                                ? NULL
                                : g_strdup(style->attribute);
    heading->names[count + 1] = NULL;
    heading->sql_types = g_new(const char *, count + 1);
    heading->sql_types[count] = "text";
    records->leads = g_new(GString *, count);
    for (unsigned i = 0; i < count; i++, records->count++) {
        heading->sql_types[i] = columns[i].sql_type;
        records->leads[i] = lead_of(records, i);
        records->fixed_bytes += records->leads[i]->len + sizeof "null";
    }
    records->tail = heading->names[count] ? lead_of(records, count) : g_string_new(NULL);
    if (heading->names[count])
        append_text(records, records->tail, heading->file_name);
    if (!style->primary_key)
        g_string_append(records->tail, style->encoding == AS_JSON ? "}\n" : "\n");
    records->fixed_bytes += records->tail->len;
    return !style->primary_key || find_key(records, error);
}

/* With its length, so that no two lists of values come out the same. */
static void append_counted(GString *to, const char *bytes, size_t length) {
    size_t rest = length;
    for (; rest >= 0x80; rest >>= 7)
        g_string_append_c(to, (char)(rest | 0x80));
    g_string_append_len(g_string_append_c(to, (char)rest), bytes, (gssize)length);
}

static void hash_row(Records *records, const Value *values, uint8_t hash[ROW_HASH_BYTES]) {
    GString *row = g_string_truncate(records->scratch, 0);
    for (unsigned i = 0; i < records->hashed_columns->len; i++) {
        unsigned column = g_array_index(records->hashed_columns, unsigned, i);
        const char *name = records->heading.names[column];
        append_counted(row, name, strlen(name));
        append_counted(g_string_append_c(row, (char)values[column].kind), values[column].bytes,
                       values[column].length);
    }
    uint8_t whole[EVP_MAX_MD_SIZE];
    if (!EVP_DigestInit_ex(records->digest, records->algorithm, NULL) ||
        !EVP_DigestUpdate(records->digest, row->str, row->len) ||
        !EVP_DigestFinal_ex(records->digest, whole, NULL))
        g_error("OpenSSL has no SHA-256");
    memcpy(hash, whole, ROW_HASH_BYTES);
}

static bool append_key(Records *records, const Value *values, GError **error) {
    const char *file = records->heading.file_name;
    for (unsigned i = 0; i < records->key_columns->len; i++) {
        unsigned column = g_array_index(records->key_columns, unsigned, i);
        Value value =
            column < records->count ? values[column] : (Value){file, strlen(file), VALUE_TEXT};
        if (value.length == 0)
            return error_set(error, EBADMSG, "its primary key '%s' is %s",
                             records->heading.names[column],
                             value.kind == VALUE_NULL ? "null" : "empty");
        append_counted(records->batch, value.bytes, value.length);
    }
    return true;
}

static void append_record(Records *records, const Value *values) {
    GString *batch = records->batch;
    size_t start = batch->len, most = records->fixed_bytes;
    for (unsigned i = 0; i < records->count; i++)
        most += ESCAPED_BYTES(values[i].length);
    char *out = g_string_set_size(batch, start + most)->str + start;
    for (unsigned i = 0; i < records->count; i++) {
        out = mempcpy(out, records->leads[i]->str, records->leads[i]->len);
        if (values[i].kind == VALUE_TEXT)
            out = put_escaped(records, out, values[i].bytes, values[i].length);
        else if (values[i].kind == VALUE_LITERAL)
            out = mempcpy(out, values[i].bytes, values[i].length);
        else
            out = stpcpy(out, records->style->encoding == AS_JSON ? "null" : COPY_NULL);
    }
    batch->len =
        (size_t)((char *)mempcpy(out, records->tail->str, records->tail->len) - batch->str);
}

bool records_finish(Records *records, GError **error) {
    Buffer *spool = records->spool;
    uint64_t at = buffer_length(spool);
    size_t length = records->batch->len;
    /* The rest of the memory is for reading ahead. */
    bool in_memory = at < budget_size(records->style->budget) / 2;
    records->batch->len = 0;
    return buffer_reserve(spool, at, length, in_memory, error) &&
           buffer_write(spool, at, records->batch->str, length, error);
}

static bool add(Rows *rows, const Value *values, GError **error) {
    Records *records = (Records *)rows;
    GString *batch = records->batch;
    size_t start = batch->len;
    if (records->style->primary_key) {
        Frame frame;
        g_string_set_size(batch, start + sizeof frame);
        if (!append_key(records, values, error))
            return false;
        frame.key_length = batch->len - start - sizeof frame;
        append_record(records, values);
        frame.length = batch->len - start - sizeof frame - frame.key_length;
        hash_row(records, values, frame.hash);
        memcpy(batch->str + start, &frame, sizeof frame);
    } else {
        append_record(records, values);
    }
    records->spooled_rows++;
    return batch->len < BATCH_BYTES ||
           (future_may_keep_waiting(error) && records_finish(records, error) &&
            (!records->flush || records->flush(records->flush_data, error)));
}

Records *records_new(const RecordStyle *style, const char *file_name, bool has_attribute) {
    Records *records = g_new(Records, 1);
    *records = (Records){{begin, add},
                         style,
                         has_attribute,
                         {file_name},
                         .key_columns = g_array_new(false, false, sizeof(unsigned)),
                         .hashed_columns = g_array_new(false, false, sizeof(unsigned)),
                         .batch = g_string_new(NULL),
                         .scratch = g_string_new(NULL),
                         .spool = buffer_new(style->budget)};
    return records;
}

void records_free(Records *records) {
    for (unsigned i = 0; i < records->count; i++)
        g_string_free(records->leads[i], true);
    g_free(records->leads);
    if (records->tail)
        g_string_free(records->tail, true);
    g_strfreev(records->heading.names);
    g_strfreev(records->heading.key_names);
    g_free(records->heading.sql_types);
    g_array_unref(records->key_columns);
    g_array_unref(records->hashed_columns);
    EVP_MD_CTX_free(records->digest);
    EVP_MD_free(records->algorithm);
    g_string_free(records->batch, true);
    g_string_free(records->scratch, true);
    buffer_unref(records->spool);
    g_free(records);
}

Rows *records_rows(Records *records) {
    return &records->rows;
}

void records_set_flush(Records *records, bool (*flush)(void *data, GError **error), void *data) {
    records->flush = flush;
    records->flush_data = data;
}

const Heading *records_heading(const Records *records) {
    return &records->heading;
}

typedef struct {
    Records *records;
    RowJudge judge;
    void *judge_data;
    PieceVisitor take;
    void *data;
    uint64_t count;
} Sieve;

static bool sift(void *data, const void *piece, size_t length, bool lasting, GError **error) {
    static const char *const endings[] = {[CHANGE_INSERT] = ",\"" OP_ATTRIBUTE "\":\"insert\"}\n",
                                          [CHANGE_UPDATE] = ",\"" OP_ATTRIBUTE "\":\"update\"}\n"};
    Sieve *sieve = data;
    GString *frames = g_string_append_len(sieve->records->scratch, piece, (gssize)length);
    GString *changed = g_string_truncate(sieve->records->batch, 0);
    size_t at = 0;
    for (Frame frame; frames->len - at >= sizeof frame;
         at += sizeof frame + frame.key_length + frame.length) {
        memcpy(&frame, frames->str + at, sizeof frame);
        const char *key = frames->str + at + sizeof frame;
        Change change;
        if (frames->len - at - sizeof frame < frame.key_length + frame.length)
            break;
        if (!sieve->judge(sieve->judge_data, key, frame.key_length, frame.hash, &change, error))
            return false;
        if (change == CHANGE_NONE)
            continue;
        g_string_append_len(changed, key + frame.key_length, (gssize)frame.length);
        g_string_append(changed,
                        sieve->records->style->encoding == AS_JSON ? endings[change] : "\n");
        sieve->count++;
    }
    g_string_erase(frames, 0, (gssize)at);
    return changed->len == 0 || sieve->take(sieve->data, changed->str, changed->len, false, error);
}

bool records_pour(Records *records, RowJudge judge, void *judge_data, PieceVisitor take, void *data,
                  uint64_t *count, GError **error) {
    bool sifts = records->style->primary_key != NULL;
    Sieve sieve = {records, judge, judge_data, take, data};
    g_string_truncate(records->scratch, 0);
    bool poured = buffer_visit(records->spool, 0, buffer_length(records->spool),
                               sifts ? sift : take, sifts ? (void *)&sieve : data, error);
    *count += sifts ? sieve.count : records->spooled_rows;
    records->spooled_rows = records->batch->len = 0;
    return poured && buffer_resize(records->spool, 0, error);
}
