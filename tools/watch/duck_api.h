/* The part of DuckDB's stable C interface that is used here, so that a build needs no DuckDB. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct DuckDatabase DuckDatabase;
typedef struct DuckConfig DuckConfig;
typedef struct DuckConnection DuckConnection;
typedef struct DuckStatement DuckStatement;
typedef struct DuckStatements DuckStatements;
typedef struct DuckAppender DuckAppender;
typedef struct DuckChunk DuckChunk;
typedef struct DuckVector DuckVector;
typedef struct DuckType DuckType;

typedef struct {
    uint64_t private_counts[3];
    void *private_pointers[3];
} DuckResult;

typedef struct {
    uint32_t length;
    char start[4]; /* up to 12 bytes lie here and in the place of the pointer */
    const char *bytes;
} DuckString;

typedef struct {
    uint64_t offset, length;
} DuckSpan;

enum {
    DUCK_BOOLEAN = 1,
    DUCK_TINYINT,
    DUCK_SMALLINT,
    DUCK_INTEGER,
    DUCK_BIGINT,
    DUCK_UTINYINT,
    DUCK_USMALLINT,
    DUCK_UINTEGER,
    DUCK_UBIGINT,
    DUCK_FLOAT,
    DUCK_DOUBLE,
    DUCK_TIMESTAMP,
    DUCK_DATE,
    DUCK_TIME,
    DUCK_INTERVAL,
    DUCK_HUGEINT,
    DUCK_VARCHAR,
    DUCK_BLOB,
    DUCK_DECIMAL,
    DUCK_TIMESTAMP_S,
    DUCK_TIMESTAMP_MS,
    DUCK_TIMESTAMP_NS,
    DUCK_ENUM,
    DUCK_LIST,
    DUCK_STRUCT,
    DUCK_MAP,
    DUCK_UUID,
    DUCK_TIMESTAMP_TZ = 31,
    DUCK_UHUGEINT,
    DUCK_ARRAY,
    DUCK_TIME_NS = 39,
};

/* Those that give an int give 0 for success. */
#define DUCK_FUNCTIONS(F)                                                                          \
    F(const char *, library_version, (void))                                                       \
    F(void, free, (void *))                                                                        \
    F(int, create_config, (DuckConfig **))                                                         \
    F(int, set_config, (DuckConfig *, const char *, const char *))                                 \
    F(void, destroy_config, (DuckConfig **))                                                       \
    F(int, open_ext, (const char *, DuckDatabase **, DuckConfig *, char **))                       \
    F(void, close, (DuckDatabase **))                                                              \
    F(int, connect, (DuckDatabase *, DuckConnection **))                                           \
    F(void, disconnect, (DuckConnection **))                                                       \
    F(int, query, (DuckConnection *, const char *, DuckResult *))                                  \
    F(uint64_t, extract_statements, (DuckConnection *, const char *, DuckStatements **))           \
    F(const char *, extract_statements_error, (DuckStatements *))                                  \
    F(void, destroy_extracted, (DuckStatements **))                                                \
    F(int, prepare, (DuckConnection *, const char *, DuckStatement **))                            \
    F(const char *, prepare_error, (DuckStatement *))                                              \
    F(uint64_t, prepared_statement_column_count, (DuckStatement *))                                \
    F(char *, prepared_statement_column_name, (DuckStatement *, uint64_t))                         \
    F(DuckType *, prepared_statement_column_logical_type, (DuckStatement *, uint64_t))             \
    F(void, destroy_prepare, (DuckStatement **))                                                   \
    F(int, execute_prepared_streaming, (DuckStatement *, DuckResult *))                            \
    F(const char *, result_error, (DuckResult *))                                                  \
    F(void, destroy_result, (DuckResult *))                                                        \
    F(DuckChunk *, fetch_chunk, (DuckResult))                                                      \
    F(uint64_t, data_chunk_get_size, (DuckChunk *))                                                \
    F(DuckVector *, data_chunk_get_vector, (DuckChunk *, uint64_t))                                \
    F(void, destroy_data_chunk, (DuckChunk **))                                                    \
    F(void *, vector_get_data, (DuckVector *))                                                     \
    F(uint64_t *, vector_get_validity, (DuckVector *))                                             \
    F(DuckVector *, list_vector_get_child, (DuckVector *))                                         \
    F(DuckVector *, struct_vector_get_child, (DuckVector *, uint64_t))                             \
    F(int, get_type_id, (DuckType *))                                                              \
    F(DuckType *, list_type_child_type, (DuckType *))                                              \
    F(DuckType *, array_type_child_type, (DuckType *))                                             \
    F(DuckType *, map_type_key_type, (DuckType *))                                                 \
    F(DuckType *, map_type_value_type, (DuckType *))                                               \
    F(uint64_t, struct_type_child_count, (DuckType *))                                             \
    F(char *, struct_type_child_name, (DuckType *, uint64_t))                                      \
    F(DuckType *, struct_type_child_type, (DuckType *, uint64_t))                                  \
    F(void, destroy_logical_type, (DuckType **))                                                   \
    F(int, appender_create, (DuckConnection *, const char *, const char *, DuckAppender **))       \
    F(int, append_varchar_length, (DuckAppender *, const char *, uint64_t))                        \
    F(int, append_null, (DuckAppender *))                                                          \
    F(int, appender_end_row, (DuckAppender *))                                                     \
    F(int, appender_close, (DuckAppender *))                                                       \
    F(const char *, appender_error, (DuckAppender *))                                              \
    F(int, appender_destroy, (DuckAppender **))

#define DUCK_DECLARE(result, name, parameters) result(*name) parameters;
typedef struct {
    DUCK_FUNCTIONS(DUCK_DECLARE)
} DuckApi;

/* Set once a Duck is open. */
extern DuckApi duckdb;
