/* A stats file, a unit's manifest and the name of a chunk. A task with no problem has a table and
 * that very chunk, and no table's files can leave their folder. */
#include "tools/sct/task.c" // NOLINT(bugprone-suspicious-include)

#include "tests/fuzz/target.h"
#include "tools/sct/table.h"

static void check_task(const Folder *folder, const Object *chunk, bool verifies) {
    static Partitioning *partitioning;
    if (!partitioning)
        partitioning = partitioning_new(PARTITION_DEFAULT, "UTC", NULL);
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func(task_free);
    g_autoptr(GPtrArray) strays = g_ptr_array_new();
    Task *task = read_task(folder, partitioning, verifies);
    g_ptr_array_add(tasks, task);
    g_assert(task->table ? g_utf8_validate(task->table, -1, NULL) : task->problems->len > 0);
    for (unsigned i = 0; i < task->chunks->len; i++) {
        const char *key = g_array_index(task->chunks, Chunk, i).key;
        g_autofree char *unit = key_folder(key);
        g_assert(g_str_equal(unit, "t/unit_1/") && !key_is_folder(key));
    }
    if (verifies && task->problems->len == 0 && !is_litter(key_name(chunk->key)))
        g_assert(task->chunks->len == 1 &&
                 g_str_equal(g_array_index(task->chunks, Chunk, 0).key, chunk->key));
    g_autoptr(GPtrArray) tables = tables_group(tasks, NULL, strays);
    g_assert(tables->len + strays->len == 1);
    const char *stem = tables->len > 0 ? ((Table *)tables->pdata[0])->stem : "stray";
    g_assert(!strchr(stem, '/') && *stem != '.' && g_utf8_validate(stem, -1, NULL) &&
             strlen(stem) + strlen("~bzip2.manifest") <= NAME_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 3);
    g_autofree char *key = g_strconcat("t/unit_1/c", g_strdelimit(texts[2], "/", '_'), NULL);
    ExportFile stats = {&(Object){"t/t.json", .size = strlen(texts[0])}, .text = texts[0]};
    ExportFile manifest = {&(Object){"t/unit_1/" UNIT_MANIFEST, .size = strlen(texts[1])},
                           .text = texts[1]};
    ExportFile chunk = {&(Object){key, .size = 7}};
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(files, (char *)key_name(key), &chunk);
    g_autoptr(GPtrArray) none = g_ptr_array_new(), units = g_ptr_array_new();
    g_ptr_array_add(units, &(Folder){"t/unit_1/", "unit_1", NULL, files, none, NULL, &manifest});
    check_task(&(Folder){"t/", "t", .subfolders = units, .stats = &stats}, chunk.object,
               length % 2);
    return 0;
}
