#include "core/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/file.h>

#include "core/io.h"

#define FORMAT_LINE "hourfs journal 1\n"
#define OWNER_FILE "store"
#define ENTRY_SUFFIX ".entry"
/* An entry's bytes follow a record, which has room for a longest key and its properties. */
#define RECORD_BYTES 16384
/* path, partition, replaced key, its version, its given name, token, properties, mtime, size, crc
 */
#define RECORD_TYPE "(^ay^ay^ay^ay^ay^ay^aayxtu)"
#define RECORD_SIGNATURE "(ayayayayayayaayxtu)"

struct Journal {
    char *directory;
    int owner_fd; /* locked */
    _Atomic uint64_t last_number;
};

static JournalEntry *entry_new(Journal *journal, const char *name) {
    JournalEntry *entry = g_new0(JournalEntry, 1);
    entry->journal = journal;
    entry->file = g_build_filename(journal->directory, name, NULL);
    entry->fd = -1;
    return entry;
}

void journal_entry_free(JournalEntry *entry) {
    fd_close(&entry->fd);
    place_clear(&entry->place);
    g_strfreev(entry->properties);
    g_free(entry->token);
    g_free(entry->file);
    g_free(entry);
}

void journal_entry_remove(JournalEntry *entry) {
    unlink(entry->file);
    journal_entry_free(entry);
}

static bool entry_failed(const JournalEntry *entry, GError **error) {
    return error_from_errno(error, "cannot use the journal file '%s'", entry->file);
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static char *take_unless_empty(char **text) {
    return **text ? g_steal_pointer(text) : NULL;
}

static bool write_record(const JournalEntry *entry, int fd, GError **error) {
    const Object *replaces = entry->place.replaces ? entry->place.replaces : &(Object){0};
    g_autoptr(GVariant) record = g_variant_ref_sink(g_variant_new(
        RECORD_TYPE, entry->place.path, or_empty(entry->place.partition), or_empty(replaces->key),
        or_empty(replaces->version), or_empty(replaces->given_name), entry->token,
        entry->properties ? entry->properties : (char *[]){NULL}, entry->mtime, entry->size,
        entry->crc));
    g_autofree char *text = g_variant_print(record, false);
    size_t size = strlen(text) + 1;
    if (size > RECORD_BYTES)
        return error_set(error, ENAMETOOLONG, "the name is too long for the journal");
    return io_write_at(fd, text, size, 0) || entry_failed(entry, error);
}

static bool is_damaged(const JournalEntry *entry, int code, GError **error) {
    return error_set(error, code,
                     "the journal file '%s' is damaged; move it away to go on without it",
                     entry->file);
}

/* An entry that was never sealed gives ENODATA. */
static bool read_record(JournalEntry *entry, GError **error) {
    AUTO_CLOSE int fd = open(entry->file, O_RDONLY | O_CLOEXEC);
    g_autofree char *text = g_malloc0(RECORD_BYTES + 1);
    if (fd < 0 || !io_read_at(fd, text, RECORD_BYTES, 0))
        return entry_failed(entry, error);
    g_autoptr(GVariant) record =
        g_variant_parse(G_VARIANT_TYPE(RECORD_SIGNATURE), text, NULL, NULL, NULL);
    if (!record)
        return is_damaged(entry, *text ? EIO : ENODATA, error);
    g_autofree char *partition = NULL, *key = NULL, *version = NULL, *given_name = NULL;
    g_variant_get(record, RECORD_TYPE, &entry->place.path, &partition, &key, &version, &given_name,
                  &entry->token, &entry->properties, &entry->mtime, &entry->size, &entry->crc);
    entry->place.partition = take_unless_empty(&partition);
    if (*key) {
        entry->place.replaces = object_new(g_steal_pointer(&key), version, 0, 0);
        entry->place.replaces->given_name = take_unless_empty(&given_name);
    }
    return (!key_is_folder(entry->place.path) && *entry->token) || is_damaged(entry, EIO, error);
}

JournalEntry *journal_entry_new(Journal *journal, Buffer **bytes, GError **error) {
    g_autofree char *name = g_strdup_printf("%016" PRIx64 ENTRY_SUFFIX, ++journal->last_number);
    JournalEntry *entry = entry_new(journal, name);
    entry->fd = open(entry->file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (entry->fd < 0) {
        entry_failed(entry, error);
        journal_entry_free(entry);
        return NULL;
    }
    *bytes = buffer_new_in_file(entry->fd, RECORD_BYTES, 0);
    return entry;
}

bool journal_entry_seal(JournalEntry *entry, const Buffer *bytes, const Place *place, int64_t mtime,
                        char **properties, GError **error) {
    AUTO_CLOSE int fd = entry->fd;
    entry->fd = -1;
    place_assign(&entry->place, place);
    entry->mtime = mtime;
    entry->size = buffer_length(bytes);
    entry->token = g_uuid_string_random();
    entry->properties = g_strdupv(properties);
    return buffer_crc32c(bytes, &entry->crc, error) && write_record(entry, fd, error);
}

bool journal_entry_amend(JournalEntry *entry, const Place *place, int64_t mtime, GError **error) {
    JournalEntry amended = *entry;
    amended.place = *place;
    amended.mtime = mtime;
    AUTO_CLOSE int fd = open(entry->file, O_WRONLY | O_CLOEXEC);
    if (fd < 0 ? !entry_failed(entry, error) : !write_record(&amended, fd, error))
        return false;
    place_assign(&entry->place, place);
    entry->mtime = mtime;
    return true;
}

bool journal_entry_read(const JournalEntry *entry, uint64_t offset, void *out, size_t length,
                        GError **error) {
    AUTO_CLOSE int fd = open(entry->file, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && io_read_at(fd, out, length, RECORD_BYTES + offset)) ||
           entry_failed(entry, error);
}

static bool check_bytes(const JournalEntry *entry, int fd, const Buffer *bytes, GError **error) {
    /* A damaged size would have zeros summed for ever. */
    bool fits = entry->size <= (uint64_t)MAX(lseek(fd, 0, SEEK_END) - RECORD_BYTES, 0);
    uint32_t crc = 0;
    if (fits && !buffer_crc32c(bytes, &crc, error))
        return false;
    return (fits && crc == entry->crc) ||
           error_set(error, EBADMSG, "its bytes in the journal are damaged; copy it again");
}

Object *journal_entry_deliver(const JournalEntry *entry, Lake *lake, bool *stored, GError **error) {
    AUTO_CLOSE int fd = open(entry->file, O_RDONLY | O_CLOEXEC);
    g_autoptr(Buffer) bytes = buffer_new_in_file(fd, RECORD_BYTES, entry->size);
    if (fd < 0 ? !entry_failed(entry, error) : !check_bytes(entry, fd, bytes, error))
        return NULL;
    DeliveryStart start = {
        .bytes = bytes, .keep_sent = true, .token = entry->token, .properties = entry->properties};
    g_autoptr(Delivery) delivery = delivery_new(lake, &start, error);
    return delivery ? delivery_commit(delivery, &entry->place, entry->mtime, stored, error) : NULL;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp((*(JournalEntry *const *)a)->file, (*(JournalEntry *const *)b)->file);
}

static GPtrArray *find_entries(Journal *journal, GError **error) {
    g_autoptr(GDir) dir = g_dir_open(journal->directory, 0, error);
    if (!dir)
        return NULL;
    GPtrArray *entries = g_ptr_array_new_with_free_func((GDestroyNotify)journal_entry_free);
    for (const char *name; (name = g_dir_read_name(dir));) {
        char *suffix;
        uint64_t number = g_ascii_strtoull(name, &suffix, 16);
        if (suffix - name != 16 || !g_str_equal(suffix, ENTRY_SUFFIX))
            continue;
        journal->last_number = MAX(journal->last_number, number);
        g_ptr_array_add(entries, entry_new(journal, name));
    }
    g_ptr_array_sort(entries, compare_entries);
    return entries;
}

static bool claim(Journal *journal, const Store *store, bool has_entries, GError **error) {
    char found[PATH_MAX + 1] = "";
    g_autofree char *ours = g_strconcat(FORMAT_LINE, store->identity, "\n", NULL);
    int fd = journal->owner_fd;
    if (!io_read_at(fd, found, PATH_MAX, 0))
        return error_from_errno(error, "cannot read it");
    if (g_str_equal(found, ours))
        return true;
    if (has_entries && !g_str_has_prefix(found, FORMAT_LINE))
        return error_set(error, EINVAL, "it has files in a format that this hourfs does not know");
    if (has_entries)
        return error_set(error, EINVAL, "it still has files for %s; mount that with it first",
                         g_strchomp(found + strlen(FORMAT_LINE)));
    return (ftruncate(fd, 0) == 0 && io_write_at(fd, ours, strlen(ours), 0) && fsync(fd) == 0) ||
           error_from_errno(error, "cannot write to it");
}

static bool take_over(Journal *journal, const Store *store, GPtrArray *unfinished, GError **error) {
    g_autofree char *owner_file = g_build_filename(journal->directory, OWNER_FILE, NULL);
    if (g_mkdir_with_parents(journal->directory, 0700) != 0 ||
        (journal->owner_fd = open(owner_file, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return error_from_errno(error, "cannot create it");
    if (flock(journal->owner_fd, LOCK_EX | LOCK_NB) != 0)
        return error_set(error, EBUSY, "another mount is using it; give each its own");
    g_autoptr(GPtrArray) entries = find_entries(journal, error);
    if (!entries || !claim(journal, store, entries->len > 0, error))
        return false;
    for (unsigned i = 0; i < entries->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (!read_record(entries->pdata[i], &failure) && error_code(failure) != ENODATA)
            return error_copy(error, failure);
    }
    g_ptr_array_set_free_func(entries, NULL);
    for (unsigned i = 0; i < entries->len; i++) {
        JournalEntry *entry = entries->pdata[i];
        if (entry->token)
            g_ptr_array_add(unfinished, entry);
        else
            journal_entry_remove(entry);
    }
    return true;
}

Journal *journal_open(const char *directory, const Store *store, GPtrArray *unfinished,
                      GError **error) {
    Journal *journal = g_new0(Journal, 1);
    journal->directory = g_canonicalize_filename(directory, NULL);
    journal->owner_fd = -1;
    if (take_over(journal, store, unfinished, error))
        return journal;
    error_prefix(error, "cannot use '%s' as the write-behind journal: ", directory);
    journal_close(journal);
    return NULL;
}

void journal_close(Journal *journal) {
    fd_close(&journal->owner_fd);
    g_free(journal->directory);
    g_free(journal);
}
