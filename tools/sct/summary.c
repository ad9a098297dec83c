#include "tools/sct/summary.h"

#include <inttypes.h>

#include "core/log.h"
#include "tools/json.h"

#define PROBLEMS_SHOWN 5
#define WIDEST_TITLE 60

static const char *state_of(const Table *table) {
    return table->problems->len > 0 ? "failed" : table->chunks->len == 0 ? "empty" : "ok";
}

static void add_list(cJSON *line, const char *name, const GPtrArray *texts) {
    cJSON *list = cJSON_AddArrayToObject(line, name);
    for (unsigned i = 0; i < texts->len; i++)
        cJSON_AddItemToArray(list, json_text(texts->pdata[i]));
}

static void print_json(const Table *table) {
    g_autoptr(cJSON) line = cJSON_CreateObject();
    json_add_text(line, "schema", table->schema);
    json_add_text(line, "table", table->name);
    json_add_count(line, "tasks", table->tasks->len);
    json_add_count(line, "files", table->chunks->len);
    json_add_count(line, "bytes", table->bytes);
    json_add_text(line, "state", state_of(table));
    add_list(line, "manifests", table->manifests);
    add_list(line, "problems", table->problems);
    add_list(line, "warnings", table->warnings);
    json_print(line);
}

static void print_rows(const GPtrArray *tables) {
    int width = (int)strlen("TABLE");
    for (unsigned i = 0; i < tables->len; i++)
        width = MAX(width,
                    (int)MIN(g_utf8_strlen(((Table *)tables->pdata[i])->title, -1), WIDEST_TITLE));
    log_output("%-*s %6s %8s %16s  %s", width, "TABLE", "TASKS", "FILES", "BYTES", "STATE");
    for (unsigned i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        int padding = MAX(width - (int)g_utf8_strlen(table->title, -1), 0);
        log_output("%s%*s %6u %8u %16" PRIu64 "  %s", table->title, padding, "", table->tasks->len,
                   table->chunks->len, table->bytes, state_of(table));
    }
}

static void log_remarks(const Table *table) {
    const GPtrArray *problems = table->problems;
    for (unsigned i = 0; i < table->warnings->len; i++)
        log_warning("%s: %s", table->title, (char *)table->warnings->pdata[i]);
    for (unsigned i = 0; i < MIN(problems->len, PROBLEMS_SHOWN); i++)
        log_error("%s: %s", table->title, (char *)problems->pdata[i]);
    if (problems->len > PROBLEMS_SHOWN)
        log_error("%s: and %u more; --json lists them", table->title,
                  problems->len - PROBLEMS_SHOWN);
}

bool summary_print(const GPtrArray *tables, const GPtrArray *strays, bool as_json, GError **error) {
    unsigned failed = 0;
    if (!as_json)
        print_rows(tables);
    for (unsigned i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        failed += table->problems->len > 0;
        if (as_json)
            print_json(table);
        log_remarks(table);
    }
    for (unsigned i = 0; i < strays->len; i++)
        log_error("%s; mend it, or move its folder out of the export",
                  (char *)((Task *)strays->pdata[i])->problems->pdata[0]);
    return failed + strays->len == 0 ||
           error_set(error, EIO, "%u of %u tables got no COPY%s", failed, tables->len,
                     strays->len > 0 ? ", and not every task's table is known" : "");
}
