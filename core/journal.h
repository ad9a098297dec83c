/* The write-behind journal: a local folder with one file for each delivery that was acknowledged
 * and is not in the store yet. docs/formats.md describes the files. */
#pragma once

#include "core/delivery.h"

typedef struct Journal Journal;

/* Used by one thread at a time. The fields hold once it is sealed. */
typedef struct {
    Journal *journal;
    char *file;
    int fd; /* open only while it is being written */
    Place place;
    int64_t mtime;
    uint64_t size;
    uint32_t crc;
    char *token;
    char **properties;
} JournalEntry;

/* Takes the folder for this process and this store alone. Adds the sealed entries that an earlier
 * process left to `unfinished`, oldest first. */
Journal *journal_open(const char *directory, const Store *store, GPtrArray *unfinished,
                      GError **error);
void journal_close(Journal *journal);

/* Gives a new entry, and in `bytes` the buffer to write it through until it is sealed. */
JournalEntry *journal_entry_new(Journal *journal, Buffer **bytes, GError **error);
/* Once this succeeds the entry outlives the process. */
bool journal_entry_seal(JournalEntry *entry, const Buffer *bytes, const Place *place, int64_t mtime,
                        char **properties, GError **error);
/* Changes where a sealed entry goes, and its time. */
bool journal_entry_amend(JournalEntry *entry, const Place *place, int64_t mtime, GError **error);

bool journal_entry_read(const JournalEntry *entry, uint64_t offset, void *out, size_t length,
                        GError **error);
/* As delivery_commit. It may be repeated after a crash, and stores nothing twice. */
Object *journal_entry_deliver(const JournalEntry *entry, Lake *lake, bool *stored, GError **error);

/* Frees the entry and leaves its file for a later process. */
void journal_entry_free(JournalEntry *entry);
/* Frees the entry and deletes its file. */
void journal_entry_remove(JournalEntry *entry);
