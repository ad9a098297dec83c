#include "tools/watch/duck.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>

#include "core/budget.h"
#include "core/sync.h"
#include "tools/watch/library.h"

#define LIBRARY "libduckdb.so"
#define LIBRARY_VARIABLE "HOURFS_DUCKDB"
/* Where a service finds it with no setting. */
#define SHARED_FOLDER "/opt/duckdb"
/* It cannot read a row group in less than that group takes. */
#define LEAST_MEMORY GIB

DuckApi duckdb;

struct Duck {
    uint64_t memory;
    char *spill_folder;
    sem_t sessions;
    pthread_mutex_t lock;
    DuckDatabase *database;
};

Duck *duck_new(uint64_t memory, const char *temp_folder) {
    g_autofree char *id = g_uuid_string_random();
    Duck *duck = g_new(Duck, 1);
    *duck = (Duck){MAX(memory, LEAST_MEMORY), g_strconcat(temp_folder, "/hourfs-", id, NULL),
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&duck->sessions, 0, g_get_num_processors());
    return duck;
}

void duck_free(Duck *duck) {
    if (duck->database)
        duckdb.close(&duck->database);
    rmdir(duck->spill_folder);
    g_free(duck->spill_folder);
    g_free(duck);
}

static bool load(GError **error) {
#define DUCK_SYMBOL(result, name, parameters) {"duckdb_" #name, &duckdb.name},
    static const Symbol symbols[] = {DUCK_FUNCTIONS(DUCK_SYMBOL)};
    const char *given = g_getenv(LIBRARY_VARIABLE);
    /* dlopen takes $ORIGIN for the program's folder. The first is where scripts/build puts it. */
    const char *const usual[] = {"$ORIGIN/../.tools/duckdb/lib/" LIBRARY,
                                 SHARED_FOLDER "/lib/" LIBRARY, LIBRARY, NULL};
    g_autoptr(GError) failure = NULL;
    return library_load(given && *given ? (const char *[]){given, NULL} : usual, symbols,
                        G_N_ELEMENTS(symbols), &failure) ||
           error_set(
               error, ENOSYS,
               "Parquet and --transform need DuckDB 1.4 or later (%s). Get it with 'micromamba "
               "create -p " SHARED_FOLDER " -c conda-forge libduckdb', or set " LIBRARY_VARIABLE
               " to the path of a " LIBRARY,
               failure->message);
}

static bool open_locked(Duck *duck, GError **error) {
    if (!load(error))
        return false;
    g_autofree char *memory = g_strdup_printf("%" PRIu64 "B", duck->memory);
    const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        /* It goes by the path, and each file here has the path of an earlier one. */
        {"enable_external_file_cache", "false"},
        {"memory_limit", memory},
        {"temp_directory", duck->spill_folder},
    };
    DuckConfig *config = NULL;
    char *complaint = NULL;
    bool opened =
        g_mkdir_with_parents(duck->spill_folder, 0700) == 0 && duckdb.create_config(&config) == 0;
    for (size_t i = 0; opened && i < G_N_ELEMENTS(settings); i++)
        opened = duckdb.set_config(config, settings[i][0], settings[i][1]) == 0;
    opened = opened && duckdb.open_ext(NULL, &duck->database, config, &complaint) == 0;
    if (!opened)
        error_set(error, ENOSYS, "cannot start DuckDB %s with '%s': %s", duckdb.library_version(),
                  duck->spill_folder, complaint ? complaint : g_strerror(errno));
    duckdb.free(complaint);
    duckdb.destroy_config(&config);
    return opened;
}

static bool provide(Duck *duck, GError **error) {
    LOCKED(&duck->lock);
    return duck->database || open_locked(duck, error);
}

bool duck_session_open(DuckSession *session, Duck *duck, GError **error) {
    if (!provide(duck, error))
        return false;
    TEMP_FAILURE_RETRY(sem_wait(&duck->sessions));
    session->duck = duck;
    return duckdb.connect(duck->database, &session->connection) == 0 ||
           error_set(error, EIO, "cannot connect to DuckDB");
}

void duck_session_close(DuckSession *session) {
    if (!session->duck)
        return;
    duckdb.disconnect(&session->connection);
    sem_post(&g_steal_pointer(&session->duck)->sessions);
}

bool duck_failed(const char *message, GError **error) {
    message = message ? message : "no reason given";
    /* What follows quotes the statement as it was wrapped here. */
    const char *rest = strstr(message, "\n\nLINE ");
    g_autofree char *line =
        g_strndup(message, MIN(rest ? (size_t)(rest - message) : SIZE_MAX, strnlen(message, 600)));
    return error_set(error, EBADMSG, "DuckDB says: %s", g_strdelimit(line, "\n", ' '));
}

bool duck_execute(const DuckSession *session, const char *sql, GError **error) {
    DuckResult result;
    bool done = duckdb.query(session->connection, sql, &result) == 0 ||
                duck_failed(duckdb.result_error(&result), error);
    duckdb.destroy_result(&result);
    return done;
}

bool duck_check_syntax(const DuckSession *session, const char *sql, GError **error) {
    DuckStatements *statements = NULL;
    uint64_t count = duckdb.extract_statements(session->connection, sql, &statements);
    bool is_one = count == 1 || duck_failed(count > 1 ? "there is more than one statement"
                                                      : duckdb.extract_statements_error(statements),
                                            error);
    duckdb.destroy_extracted(&statements);
    return is_one;
}
