#include "core/name_table.h"

#include "core/sync.h"

struct NameTable {
    TableNotes notes;
    pthread_mutex_t lock;
    GHashTable *newest; /* a set of the `name` fields of each name's last added row */
    GPtrArray *rows;
    GPtrArray *sorted; /* of names; made on demand */
    bool sorted_is_behind;
    GStringChunk *partitions;
};

static Row *row_of(const char *name) {
    return name ? (Row *)(void *)(name - offsetof(Row, name)) : NULL;
}

NameTable *name_table_new(void) {
    NameTable *table = g_atomic_rc_box_new0(NameTable);
    pthread_mutex_init(&table->lock, NULL);
    table->newest = g_hash_table_new(g_str_hash, g_str_equal);
    table->rows = g_ptr_array_new_with_free_func(g_free);
    return table;
}

NameTable *name_table_ref(NameTable *table) {
    return g_atomic_rc_box_acquire(table);
}

static void name_table_clear(void *data) {
    NameTable *table = data;
    g_hash_table_unref(table->newest);
    g_ptr_array_unref(table->rows);
    g_clear_pointer(&table->sorted, g_ptr_array_unref);
    g_clear_pointer(&table->partitions, g_string_chunk_free);
}

void name_table_unref(NameTable *table) {
    g_atomic_rc_box_release_full(table, name_table_clear);
}

TableNotes *name_table_notes(NameTable *table) {
    return &table->notes;
}

size_t name_table_weight(NameTable *table) {
    LOCKED(&table->lock);
    return table->rows->len;
}

static const char *version_of(const Row *row) {
    return row->name + strlen(row->name) + 1;
}

static Row *newest_locked(NameTable *table, const char *name) {
    return row_of(g_hash_table_lookup(table->newest, name));
}

static void add_locked(NameTable *table, RowId id, const Object *object) {
    size_t name_size = strlen(id.name) + 1, version_size = strlen(object->version) + 1;
    Row *row = g_malloc(MAX(sizeof(Row), offsetof(Row, name) + name_size + version_size));
    if (*id.partition && !table->partitions)
        table->partitions = g_string_chunk_new(256);
    row->older = newest_locked(table, id.name);
    row->partition =
        *id.partition ? g_string_chunk_insert_const(table->partitions, id.partition) : "";
    row->size = object->size;
    row->modified = object->modified;
    row->variant = id.variant;
    row->mode = (uint16_t)object->mode;
    row->removed = false;
    memcpy(mempcpy(row->name, id.name, name_size), object->version, version_size);
    table->sorted_is_behind |= g_hash_table_add(table->newest, row->name);
    g_ptr_array_add(table->rows, row);
}

void name_table_add(NameTable *table, RowId id, const Object *object) {
    LOCKED(&table->lock);
    add_locked(table, id, object);
}

void name_table_set(NameTable *table, RowId id, const Object *object) {
    LOCKED(&table->lock);
    for (Row *row = newest_locked(table, id.name); row; row = row->older) {
        if (row->removed || row->variant != id.variant ||
            !g_str_equal(row->partition, id.partition))
            continue;
        if (object && row->modified == object->modified && row->mode == object->mode &&
            g_str_equal(version_of(row), object->version))
            return;
        row->removed = true;
    }
    if (object)
        add_locked(table, id, object);
}

static const Row *find_locked(NameTable *table, const char *name) {
    const Row *row = newest_locked(table, name);
    while (row && row->removed)
        row = row->older;
    return row;
}

const Row *name_table_find(NameTable *table, const char *name) {
    LOCKED(&table->lock);
    return find_locked(table, name);
}

void name_table_collect(NameTable *table, const char *name, GPtrArray *rows) {
    LOCKED(&table->lock);
    for (Row *row = newest_locked(table, name); row; row = row->older)
        if (!row->removed)
            g_ptr_array_add(rows, row);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_locked(NameTable *table) {
    g_clear_pointer(&table->sorted, g_ptr_array_unref);
    table->sorted = g_ptr_array_sized_new(g_hash_table_size(table->newest));
    /* Taken in the order of arrival, which is nearly sorted already. */
    for (unsigned i = 0; i < table->rows->len; i++) {
        Row *row = table->rows->pdata[i];
        if (!row->older)
            g_ptr_array_add(table->sorted, row->name);
    }
    g_ptr_array_sort(table->sorted, compare_names);
    table->sorted_is_behind = false;
}

GPtrArray *name_table_range(NameTable *table, const char *first, size_t limit, bool exact) {
    LOCKED(&table->lock);
    if (!table->sorted || (exact && table->sorted_is_behind))
        sort_locked(table);
    char **names = (char **)table->sorted->pdata;
    unsigned low = 0, high = table->sorted->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (strcmp(names[middle], first) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    GPtrArray *rows = g_ptr_array_new();
    for (; low < table->sorted->len && rows->len < limit; low++) {
        const Row *row = find_locked(table, names[low]);
        if (row)
            g_ptr_array_add(rows, (void *)row);
    }
    return rows;
}

Object *row_to_object(const Row *row, char *key) {
    Object *object = object_new(key, version_of(row), row->size, row->modified);
    object->mode = row->mode;
    return object;
}
