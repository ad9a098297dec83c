#include "tools/watch/state.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "core/io.h"

#define APPLICATION_ID 0x68667377
#define FORMAT_VERSION 1

typedef enum { FIND_FILE, PUT_FILE, FIND_ROW, PUT_ROW, STATEMENTS } Statement;

struct State {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENTS];
};

static const char *const statement_texts[] = {
    [FIND_FILE] = "SELECT 1 FROM files WHERE key = ? AND version = ? AND size = ?",
    [PUT_FILE] = "REPLACE INTO files VALUES (?, ?, ?)",
    [FIND_ROW] = "SELECT hash = ?2 FROM rows WHERE key = ?1",
    [PUT_ROW] = "REPLACE INTO rows VALUES (?, ?)",
};

static const char schema[] =
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) "; PRAGMA user_version = " G_STRINGIFY(
        FORMAT_VERSION) ";"
                        "CREATE TABLE watch (source TEXT NOT NULL, primary_key TEXT NOT NULL);"
                        "CREATE TABLE files (key TEXT PRIMARY KEY, version TEXT NOT NULL, size "
                        "INTEGER NOT NULL) WITHOUT ROWID;"
                        "CREATE TABLE rows (key BLOB PRIMARY KEY, hash BLOB NOT NULL) WITHOUT "
                        "ROWID;";

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool failed(const State *state, GError **error) {
    if (sqlite3_errcode(state->db) == SQLITE_BUSY)
        return error_set(error, EBUSY,
                         "another watcher is using the state '%s'; give each its own --state",
                         state->path);
    return error_set(error, EIO, "cannot use the state '%s': %s", state->path,
                     sqlite3_errmsg(state->db));
}

static bool execute(const State *state, const char *sql, GError **error) {
    return sqlite3_exec(state->db, sql, NULL, NULL, NULL) == SQLITE_OK || failed(state, error);
}

/* Gives the statement on its first row, or NULL. */
static sqlite3_stmt *ask(const State *state, const char *sql, GError **error) {
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(state->db, sql, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        return g_steal_pointer(&statement);
    failed(state, error);
    return NULL;
}

static bool create(const State *state, const char *source, const char *primary_key,
                   GError **error) {
    char *sql =
        sqlite3_mprintf("%s INSERT INTO watch VALUES (%Q, %Q)", schema, source, primary_key);
    bool created = execute(state, sql, error);
    sqlite3_free(sql);
    return created;
}

static bool check_or_create(const State *state, const char *source, const char *primary_key,
                            GError **error) {
    g_autoptr(sqlite3_stmt) format = ask(state,
                                         "SELECT *, (SELECT count(*) FROM sqlite_master) FROM "
                                         "pragma_application_id, pragma_user_version",
                                         error);
    if (!format)
        return false;
    int id = sqlite3_column_int(format, 0), version = sqlite3_column_int(format, 1),
        tables = sqlite3_column_int(format, 2);
    sqlite3_reset(format);
    if (id == 0 && tables == 0)
        return create(state, source, primary_key, error);
    if (id != APPLICATION_ID || version != FORMAT_VERSION)
        return error_set(error, EINVAL, "'%s' is %s", state->path,
                         id == APPLICATION_ID ? "the state of a later hourfs"
                                              : "another program's database");
    g_autoptr(sqlite3_stmt) watch = ask(state, "SELECT source, primary_key FROM watch", error);
    if (!watch)
        return false;
    const char *its_source = (const char *)sqlite3_column_text(watch, 0),
               *its_key = (const char *)sqlite3_column_text(watch, 1);
    return (g_strcmp0(its_source, source) == 0 && g_strcmp0(its_key, primary_key) == 0) ||
           error_set(error, EINVAL, "the state '%s' is that of %s with %s%s; give another --state",
                     state->path, its_source,
                     its_key && *its_key ? "--primary-key " : "no primary key", its_key);
}

State *state_open(const char *path, const char *source, const char *primary_key, GError **error) {
    g_autoptr(State) state = g_new0(State, 1);
    /* Absolute, so that SQLite takes no name as a special one. */
    state->path = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = key_parent(state->path);
    /* Its keys are the user's data. */
    int created = g_mkdir_with_parents(folder, 0700) == 0
                      ? open(state->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                      : -1;
    if (created < 0 || close(created) != 0) {
        error_from_errno(error, "cannot open the state '%s'; --state moves it", state->path);
        return NULL;
    }
    /* A power cut may lose the last files, which are then sent again; it cannot tear one. */
    if ((sqlite3_open_v2(state->path, &state->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                         NULL) != SQLITE_OK &&
         !failed(state, error)) ||
        !execute(state, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE", error) ||
        !check_or_create(state, source, primary_key, error) ||
        !execute(state,
                 "COMMIT; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA "
                 "cache_size = -32768; PRAGMA journal_size_limit = 16777216; BEGIN",
                 error))
        return NULL;
    for (int i = 0; i < STATEMENTS; i++)
        if (sqlite3_prepare_v2(state->db, statement_texts[i], -1, &state->statements[i], NULL) !=
                SQLITE_OK &&
            !failed(state, error))
            return NULL;
    return g_steal_pointer(&state);
}

void state_close(State *state) {
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(state->statements[i]);
    sqlite3_close(state->db);
    g_free(state->path);
    g_free(state);
}

/* Sets `first` to the first column of the row that it gives, or to -1. */
static bool run(const State *state, sqlite3_stmt *statement, int *first, GError **error) {
    int status = sqlite3_step(statement);
    *first = status == SQLITE_ROW ? sqlite3_column_int(statement, 0) : -1;
    bool done = status == SQLITE_ROW || status == SQLITE_DONE || failed(state, error);
    sqlite3_reset(statement);
    return done;
}

static bool run_on_file(const State *state, Statement which, const Object *file, int *first,
                        GError **error) {
    sqlite3_stmt *statement = state->statements[which];
    sqlite3_bind_text(statement, 1, file->key, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, file->version, -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 3, (int64_t)file->size);
    return run(state, statement, first, error);
}

bool state_has(State *state, const Object *file, bool *has, GError **error) {
    int found;
    bool asked = run_on_file(state, FIND_FILE, file, &found, error);
    *has = found == 1;
    return asked;
}

bool state_begin_file(State *state, GError **error) {
    return execute(state, "SAVEPOINT file", error);
}

bool state_record_file(State *state, const Object *file, GError **error) {
    return run_on_file(state, PUT_FILE, file, &(int){0}, error) &&
           execute(state, "RELEASE file", error);
}

bool state_drop_file(State *state, GError **error) {
    return execute(state, "ROLLBACK TO file; RELEASE file", error);
}

bool state_judge_row(void *data, const void *key, size_t key_length, const uint8_t *hash,
                     Change *change, GError **error) {
    const State *state = data;
    for (Statement which = FIND_ROW; which <= PUT_ROW; which++) {
        sqlite3_stmt *statement = state->statements[which];
        sqlite3_bind_blob64(statement, 1, key, key_length, SQLITE_STATIC);
        sqlite3_bind_blob(statement, 2, hash, ROW_HASH_BYTES, SQLITE_STATIC);
        int same;
        if (!run(state, statement, &same, error))
            return false;
        if (which == FIND_ROW)
            *change = same < 0 ? CHANGE_INSERT : same ? CHANGE_NONE : CHANGE_UPDATE;
        if (*change == CHANGE_NONE)
            break;
    }
    return true;
}

bool state_save(State *state, GError **error) {
    return execute(state, "COMMIT; BEGIN", error);
}

void state_revert(State *state) {
    /* SQLite may have ended the transaction by itself. */
    execute(state, "ROLLBACK", NULL);
    execute(state, "BEGIN", NULL);
}
