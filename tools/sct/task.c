#include "tools/sct/task.h"

#include <inttypes.h>

#include "tools/json.h"

typedef struct {
    Task *task;
    const Partitioning *partitioning;
    bool verifies;
    const Folder *unit;
    GHashTable *listed; /* names in the unit */
} Check;

void problem_add(GPtrArray *problems, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_ptr_array_add(problems, g_strdup_vprintf(format, args));
    va_end(args);
}

static void chunk_clear(void *chunk) {
    g_free(((Chunk *)chunk)->key);
}

static void task_free(void *data) {
    g_autofree Task *task = data;
    g_free(task->table);
    g_free(task->schema);
    g_free(task->source_schema);
    g_free(task->hint);
    g_array_unref(task->chunks);
    g_ptr_array_unref(task->problems);
}

static cJSON *parse_object(const ExportFile *file, GPtrArray *problems) {
    const char *key = file->object->key, *text = file->text, *end = text;
    if (!text) {
        problem_add(problems, "'%s' cannot be read: %s", key, file->failure->message);
        return NULL;
    }
    /* cJSON would end a name at a zero without a word. */
    if (!g_utf8_validate_len(text, file->object->size, NULL) || strstr(text, "\\u0000")) {
        problem_add(problems, "'%s' is not text in UTF-8; save it as that", key);
        return NULL;
    }
    g_autoptr(cJSON) value = cJSON_ParseWithOpts(text, &end, true);
    if (cJSON_IsObject(value))
        return g_steal_pointer(&value);
    if (value)
        problem_add(problems, "'%s' is not a JSON object", key);
    else
        problem_add(problems, "'%s' is not valid JSON, at byte %td of %" PRIu64, key, end - text,
                    file->object->size);
    return NULL;
}

/* False if it is there and is no text. Null and an empty one count as missing. */
static bool take_name(const cJSON *stats, const char *field, char **name) {
    const cJSON *value = cJSON_GetObjectItem(stats, field);
    if (!*name && cJSON_IsString(value) && *value->valuestring)
        *name = g_strdup(value->valuestring);
    return !value || cJSON_IsNull(value) || cJSON_IsString(value);
}

/* Only a plain name that is given once, so that it can be relied on. */
static char *salvage_table(const ExportFile *file) {
    const char *field = file->text ? strstr(file->text, "\"targetTableName\"") : NULL;
    if (!field || strstr(field + 1, "\"targetTableName\""))
        return NULL;
    g_autoptr(GRegex) pattern = g_regex_new(
        "^\"targetTableName\"\\s*:\\s*\"([ !#-\\[\\]-~]+)\"\\s*(?:[,}]|$)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(pattern, field, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static void read_stats(Task *task, const ExportFile *file) {
    g_autoptr(cJSON) stats = parse_object(file, task->problems);
    bool are_names = take_name(stats, "targetTableName", &task->table) &&
                     take_name(stats, "targetSchemaName", &task->schema) &&
                     (task->table || take_name(stats, "sourceTableName", &task->table));
    take_name(stats, "sourceSchemaName", &task->source_schema);
    if (stats && are_names && task->table)
        return;
    if (stats)
        problem_add(task->problems, "'%s' %s", file->object->key,
                    are_names ? "has no targetTableName"
                              : "has a table or schema name that is not text");
    g_clear_pointer(&task->table, g_free);
    task->hint = salvage_table(file);
}

/* The query of a presigned URL is a secret. */
static char *path_in(const char *url) {
    size_t length = g_str_has_prefix(url, "http") ? strcspn(url, "?") : strlen(url);
    return g_strdelimit(g_strndup(url, length), "\\", '/');
}

/* The path may be of wherever the export once was, so only its end tells: TASK/UNIT/NAME. */
static char *name_in_unit(const Check *check, const char *path) {
    g_autofree char *folder = key_parent(path);
    folder[length_without_partition(check->partitioning, folder, &(PartitionMatch){0})] = '\0';
    g_auto(GStrv) above = g_strsplit(folder, "/", -1);
    unsigned count = g_strv_length(above);
    int64_t unit = count >= 2 ? unit_number(above[count - 2]) : -1;
    const char *task = unit >= 0 && count >= 3 ? above[count - 3] : "";
    if ((unit >= 0 && unit != unit_number(check->unit->name)) ||
        (*task && *task != '.' && g_ascii_strcasecmp(task, check->task->folder->name) != 0))
        return NULL;
    const char *name = key_name(path);
    g_autofree char *decoded = g_uri_unescape_string(name, "/");
    bool is_encoded = decoded && !g_hash_table_contains(check->unit->files, name) &&
                      g_hash_table_contains(check->unit->files, decoded);
    return g_strdup(is_encoded ? decoded : name);
}

static void take_entry(Check *check, const cJSON *entry) {
    GPtrArray *problems = check->task->problems;
    const char *manifest = check->unit->manifest->object->key;
    const char *url = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "url"));
    g_autofree char *path = path_in(url ? url : "");
    if (key_is_folder(path)) {
        problem_add(problems, "'%s' has an entry with no URL of a file", manifest);
        return;
    }
    char *name = name_in_unit(check, path);
    if (!name) {
        problem_add(problems, "'%s' lists a chunk of another task or unit", manifest);
        return;
    }
    if (!g_hash_table_add(check->listed, name))
        return;
    const ExportFile *file = g_hash_table_lookup(check->unit->files, name);
    const cJSON *length = cJSON_GetObjectItem(cJSON_GetObjectItem(entry, "meta"), "content_length");
    bool has_length =
        cJSON_IsNumber(length) && length->valuedouble >= 0 && length->valuedouble < 0x1p53;
    uint64_t stated = has_length ? (uint64_t)length->valuedouble : 0;
    if (!file && check->verifies) {
        problem_add(problems, "the chunk '%s%s' is missing", check->unit->path, name);
        return;
    }
    if (check->verifies && has_length && stated != file->object->size)
        problem_add(problems,
                    "the chunk '%s' has %" PRIu64 " bytes, but its manifest says %" PRIu64,
                    file->object->key, file->object->size, stated);
    else if (check->verifies && file->object->size == 0 &&
             g_regex_match_simple("\\.(gz|gzip|bz2|lzo|zst|zstd)$", name,
                                  G_REGEX_CASELESS | G_REGEX_RAW, 0))
        problem_add(problems, "the chunk '%s' has no bytes, which no packed file has",
                    file->object->key);
    Chunk chunk = file ? (Chunk){g_strdup(file->object->key), file->object->size, true}
                       : (Chunk){g_strconcat(check->unit->path, name, NULL), stated, has_length};
    g_array_append_val(check->task->chunks, chunk);
}

/* What agents, file managers and copy tools leave beside the chunks. */
static bool is_litter(const char *name) {
    return g_regex_match_simple(
        "^[._]|\\.(manifest|sql|json|log)$|^(thumbs\\.db|desktop\\.ini)$|_\\$folder\\$$", name,
        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void check_nothing_unlisted(const Check *check) {
    const Folder *unit = check->unit;
    GHashTableIter each;
    g_hash_table_iter_init(&each, unit->files);
    for (void *name, *file; g_hash_table_iter_next(&each, &name, &file);)
        if (!g_hash_table_contains(check->listed, name) && file != unit->manifest &&
            strcmp(name, "copy.sql") != 0 && !is_litter(name))
            problem_add(check->task->problems, "the chunk '%s%s' is not in its unit's manifest",
                        unit->path, (char *)name);
    for (unsigned i = 0; i < unit->subfolders->len; i++) {
        const Folder *inner = unit->subfolders->pdata[i];
        if (!is_litter(inner->name))
            problem_add(check->task->problems, "the folder '%s' does not belong in a unit",
                        inner->path);
    }
}

static void read_unit(Check *check) {
    GPtrArray *problems = check->task->problems;
    const Folder *unit = check->unit;
    if (unit->failure)
        problem_add(problems, "%s", unit->failure);
    else if (!unit->manifest)
        problem_add(problems, "the unit '%s' has no " UNIT_MANIFEST, unit->path);
    if (!unit->manifest)
        return;
    g_autoptr(cJSON) manifest = parse_object(unit->manifest, problems);
    const cJSON *entries = cJSON_GetObjectItem(manifest, "entries"), *entry;
    if (manifest && !cJSON_IsArray(entries))
        problem_add(problems, "'%s' has no list of entries", unit->manifest->object->key);
    if (!cJSON_IsArray(entries))
        return;
    check->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    cJSON_ArrayForEach(entry, entries) {
        take_entry(check, entry);
    }
    if (check->verifies)
        check_nothing_unlisted(check);
    g_clear_pointer(&check->listed, g_hash_table_unref);
}

static int compare_units(const void *a, const void *b) {
    const Folder *first = *(Folder *const *)a, *second = *(Folder *const *)b;
    int64_t order = unit_number(first->name) - unit_number(second->name);
    return order ? (order > 0) - (order < 0) : strcmp(first->name, second->name);
}

static void read_units(Check *check, GPtrArray *units) {
    Task *task = check->task;
    g_ptr_array_sort(units, compare_units);
    int64_t before = -1;
    for (unsigned i = 0; i < units->len; before = unit_number(check->unit->name), i++) {
        check->unit = units->pdata[i];
        int64_t number = unit_number(check->unit->name), expected = MAX(before, 0) + 1;
        if (number == before)
            problem_add(task->problems, "'%s' has two units numbered %" PRId64, task->folder->path,
                        number);
        else if (number > expected && check->verifies)
            problem_add(task->problems,
                        "the unit '%sunit_%" PRId64 "' is missing, though there is a later one",
                        task->folder->path, expected);
        read_unit(check);
    }
}

/* A folder that could not be listed may hide any task, unless it is a unit. */
static Task *read_task(const Folder *folder, const Partitioning *partitioning, bool verifies) {
    g_autoptr(GPtrArray) units = g_ptr_array_new();
    for (unsigned i = 0; i < folder->subfolders->len; i++)
        if (unit_number(((Folder *)folder->subfolders->pdata[i])->name) >= 0)
            g_ptr_array_add(units, folder->subfolders->pdata[i]);
    bool hides = folder->failure && !(folder->parent && unit_number(folder->name) >= 0);
    if (!folder->stats && units->len == 0 && !hides)
        return NULL;
    Task *task = g_new(Task, 1);
    *task = (Task){folder, .units = units->len + hides,
                   .chunks = g_array_new(false, false, sizeof(Chunk)),
                   .problems = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(task->chunks, chunk_clear);
    if (hides)
        problem_add(task->problems, "%s", folder->failure);
    if (folder->stats)
        read_stats(task, folder->stats);
    else if (!hides)
        problem_add(task->problems, "'%s' has units, but no %s.json that names their table",
                    folder->path, folder->name);
    for (unsigned i = 0; task->table && i < folder->subfolders->len; i++) {
        const Folder *inner = folder->subfolders->pdata[i];
        if (g_hash_table_contains(inner->files, UNIT_MANIFEST) && unit_number(inner->name) < 0)
            problem_add(task->problems,
                        "'%s' has a " UNIT_MANIFEST ", but is not named as a unit is", inner->path);
    }
    if (task->table)
        read_units(&(Check){task, partitioning, verifies}, units);
    return task;
}

GPtrArray *tasks_find(const Export *export, const Partitioning *partitioning, bool verifies) {
    GPtrArray *tasks = g_ptr_array_new_with_free_func(task_free);
    const GPtrArray *folders = export_folders(export);
    for (unsigned i = 0; i < folders->len; i++) {
        const Folder *folder = folders->pdata[i];
        /* A zip made on a Mac repeats each folder in there, without its files. */
        Task *task =
            strstr(folder->path, "__MACOSX/") ? NULL : read_task(folder, partitioning, verifies);
        if (task)
            g_ptr_array_add(tasks, task);
    }
    return tasks;
}
