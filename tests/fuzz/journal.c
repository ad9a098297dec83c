/* Any record is refused or can be delivered, and one that we write reads back the same. */
#include "core/journal.c" // NOLINT(bugprone-suspicious-include)

#include "tests/fuzz/target.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(JournalEntry, journal_entry_free)

static JournalEntry *entry_with(const void *bytes, size_t length) {
    return g_memdup2(&(JournalEntry){.file = file_with(bytes, length), .fd = -1},
                     sizeof(JournalEntry));
}

static void read_any(const uint8_t *bytes, size_t length) {
    g_autoptr(JournalEntry) entry = entry_with(bytes, length);
    g_autoptr(GError) error = NULL;
    if (!read_record(entry, &error)) {
        /* ENODATA has the file deleted. */
        g_assert(error_code(error) == (length > 0 && *bytes ? EIO : ENODATA));
        return;
    }
    g_assert(!key_is_folder(entry->place.path) && *entry->token);
    AUTO_CLOSE int fd = open(entry->file, O_RDONLY);
    g_autoptr(Buffer) content = buffer_new_in_file(fd, RECORD_BYTES, entry->size);
    g_assert(!check_bytes(entry, fd, content, NULL) || entry->size <= length);
}

static void write_and_read(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 7);
    Object replaced = {texts[2], texts[3], .given_name = texts[4]};
    JournalEntry given = {.place = {texts[0], texts[1], &replaced},
                          .mtime = (int64_t)key_hash(texts[0]),
                          .size = key_hash(texts[1]),
                          .crc = (uint32_t)length,
                          .token = "token",
                          .properties = texts + 5};
    g_autoptr(JournalEntry) found = entry_with("", 0);
    AUTO_CLOSE int fd = open(found->file, O_WRONLY);
    if (key_is_folder(texts[0]) || !write_record(&given, fd, NULL))
        return;
    g_assert(read_record(found, NULL));
    g_assert_cmpstr(found->place.path, ==, texts[0]);
    g_assert_cmpstr(or_empty(found->place.partition), ==, texts[1]);
    g_assert(found->mtime == given.mtime && found->size == given.size && found->crc == given.crc);
    g_assert(g_strv_equal((const char **)found->properties, (const char **)given.properties));
    const Object *again = found->place.replaces;
    g_assert(*texts[2] ? object_same(again, &replaced) &&
                             g_str_equal(or_empty(again->given_name), texts[4])
                       : !again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    read_any(bytes, length);
    write_and_read(bytes, length);
    return 0;
}
