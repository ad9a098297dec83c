#include "fs/file.h"

#include "core/log.h"
#include "core/sync.h"
#include "fs/folders.h"
#include "fs/ownership.h"
#include "fs/recent.h"
#include "fs/rsync.h"
#include "fs/sources.h"
#include "fs/unstored.h"
#include "fs/write_behind.h"

static void show_object(File *file, const Object *object) {
    file->size = object ? object->size : 0;
    file->mtime = object ? object_mtime(object) : time_now();
}

static void set_base_locked(File *file, Object *base) {
    object_assign(&file->base, base);
    g_clear_pointer(&file->base_reader, reader_free);
    show_object(file, base);
}

void file_set_place_locked(File *file, const Place *place) {
    place_assign(&file->place, place);
    file->lands = place->partition != NULL;
}

static File *allocate(Fs *fs, const Place *place) {
    File *file = g_atomic_rc_box_new0(File);
    pthread_mutex_init(&file->lock, NULL);
    pthread_mutex_init(&file->sealed_lock, NULL);
    file->fs = fs;
    file->opened_at = time_now();
    file->given_mtime = NO_TIME;
    file->writers = g_array_new(false, false, sizeof(uint64_t));
    file_set_place_locked(file, place);
    return file;
}

static void end_delivery_locked(File *file) {
    g_clear_pointer(&file->delivery, delivery_free);
    g_clear_pointer(&file->entry_bytes, buffer_unref);
    g_array_set_size(file->writers, 0);
}

void file_remove_entry_locked(File *file) {
    LOCKED(&file->sealed_lock);
    file->sealed = NULL;
    g_clear_pointer(&file->entry, journal_entry_remove);
}

static void drop_changes_locked(File *file) {
    if (!file->delivery)
        return;
    end_delivery_locked(file);
    file_remove_entry_locked(file);
}

static char **properties_of(const File *file) {
    return file->base ? file->base->properties : NULL;
}

static bool begin_changes_locked(File *file, GError **error) {
    if (file->delivery)
        return true;
    WriteBehind *write_behind = file->fs->write_behind;
    if (write_behind) {
        file->entry =
            journal_entry_new(write_behind_journal(write_behind), &file->entry_bytes, error);
        if (!file->entry)
            return false;
    }
    DeliveryStart start = {.base = file->base,
                           .properties = properties_of(file),
                           .bytes = file->entry_bytes,
                           .keep_sent = file->keep_sent};
    file->delivery = delivery_new(file->fs->lake, &start, error);
    if (!file->delivery) {
        end_delivery_locked(file);
        file_remove_entry_locked(file);
    }
    return file->delivery != NULL;
}

File *file_new(Fs *fs, const FileStart *start, GError **error) {
    g_autoptr(File) file = allocate(fs, &start->place);
    file->keep_sent = start->keep_sent;
    file->untouched_scratch = start->scratch;
    file->staged_by = start->staged_by;
    set_base_locked(file, start->base);
    file->appends = start->appends;
    fs->last_write = clock_now();
    return !start->changed || begin_changes_locked(file, error) ? g_steal_pointer(&file) : NULL;
}

File *file_new_journalled(Fs *fs, JournalEntry *entry) {
    File *file = allocate(fs, &entry->place);
    file->sealed = file->entry = entry;
    file->size = entry->size;
    file->mtime = entry->mtime != NO_TIME ? entry->mtime : file->opened_at;
    return file;
}

File *file_ref(File *file) {
    return g_atomic_rc_box_acquire(file);
}

static void file_clear(void *data) {
    File *file = data;
    drop_changes_locked(file);
    g_clear_pointer(&file->entry, journal_entry_free);
    set_base_locked(file, NULL);
    place_clear(&file->place);
    place_clear(&file->guess);
    g_clear_error(&file->failure);
    g_array_unref(file->writers);
}

void file_unref(File *file) {
    g_atomic_rc_box_release_full(file, file_clear);
}

void file_revert_locked(File *file) {
    drop_changes_locked(file);
    show_object(file, file->base);
}

/* The name goes back to showing what the store has. */
static void stop_locked(File *file, GError *cause) {
    file->failure = cause;
    if (file->lands && file->place.path && !file->place.replaces)
        recent_add(file->fs->failed, key_hash(file->place.path));
    pending_remove(file->fs->pending, file);
    drop_changes_locked(file);
    show_object(file, file->place.replaces ? file->place.replaces : file->base);
}

bool file_fail_locked(File *file, GError *cause, GError **error) {
    if (file->place.path) {
        g_prefix_error(&cause, "'%s' was not stored: ", file->place.path);
        unstored_add(file->fs->unstored, file->place.path, cause);
    }
    stop_locked(file, cause);
    return error_copy(error, cause);
}

void file_abandon_locked(File *file, const char *reason) {
    if (file->failure || !file->delivery)
        return;
    GError *cause = NULL;
    error_set(&cause, ECANCELED, "'%s' was not stored: %s",
              file->place.path ? file->place.path : "a removed file", reason);
    fs_log(file->fs, LOG_WARNING, file->place.path, cause->message);
    stop_locked(file, cause);
}

void file_abandon(File *file, const char *reason) {
    LOCKED(&file->lock);
    file_abandon_locked(file, reason);
}

bool file_is_sound_locked(const File *file, GError **error) {
    return !file->failure || error_copy(error, file->failure);
}

void file_fail(File *file, const GError *cause) {
    LOCKED(&file->lock);
    if (!file->failure && !file->sealed)
        file_fail_locked(file, g_error_copy(cause), NULL);
}

void file_cut_off(File *file) {
    LOCKED(&file->lock);
    if (!file->delivery || !file->place.path)
        return;
    GError *cause = NULL;
    error_set(&cause, EIO, "the mount ended while it was being written");
    file_fail_locked(file, cause, NULL);
}

const Object *file_stored_object_locked(const File *file) {
    /* Changes to an earlier landing are a new landing, which leaves that one alone. */
    return file->place.replaces            ? file->place.replaces
           : file->delivery || file->entry ? NULL
                                           : file->base;
}

void file_retire_locked(File *file) {
    if (file->descriptors > 0 || file->staged_by || file->sealed)
        return;
    pending_remove(file->fs->pending, file);
    drop_changes_locked(file);
    g_clear_pointer(&file->base_reader, reader_free);
}

void file_adopt_locked(File *file, Object *object, bool stored) {
    Fs *fs = file->fs;
    /* What it did not store itself is an earlier landing, which later writes must leave alone. */
    object_assign(&file->place.replaces, stored ? object : NULL);
    set_base_locked(file, object);
    if (stored)
        ownership_claim(fs, file->place.path, object);
    if (file->untouched_scratch)
        recent_add(fs->placeholders, key_hash(file->place.path));
    recent_remove(fs->failed, key_hash(file->place.path));
    folders_note_stored(fs->folders, object->key);
    unstored_remove(fs->unstored, file->place.path);
}

bool file_settle_locked(File *file, GError **error) {
    if (!file->sealed)
        return true;
    bool stored;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Object) object =
        journal_entry_deliver(file->entry, file->fs->lake, &stored, &failure);
    /* What it was to replace is gone, so removing or renaming the file is about the entry alone. */
    if (error_code(failure) == ESTALE)
        object_assign(&file->place.replaces, NULL);
    if (!object)
        return error_set(error, error_code(failure), "'%s' is not stored yet, and waits in %s: %s",
                         file->place.path, file->entry->file, failure->message);
    file_remove_entry_locked(file);
    file_adopt_locked(file, object, stored);
    file_retire_locked(file);
    return true;
}

/* Where to stream to, or NULL while the file has to be held here. */
static const Place *stream_place_locked(File *file) {
    if (file->entry || !file->place.path)
        return NULL;
    if (!file->staged_by)
        return &file->place;
    if (!file->guessed)
        rsync_guess_place(file->fs, &file->place, &file->guess);
    file->guessed = true;
    return file->guess.path ? &file->guess : NULL;
}

static bool after_change_locked(File *file, GError **error) {
    Draft *draft = delivery_draft(file->delivery);
    file->size = draft_size(draft);
    file->mtime = time_now();
    file->given_mtime = NO_TIME;
    file->untouched_scratch = false;
    file->fs->last_write = clock_now();
    const Place *place = draft_needs_stream(draft) ? stream_place_locked(file) : NULL;
    return !place || delivery_stream(file->delivery, place, NO_TIME, error);
}

/* Prepares a change at `offset`. A landing may be appended to in place; any other change to it
 * makes a new one. */
static bool prepare_change_locked(File *file, uint64_t offset, GError **error) {
    if (!file_settle_locked(file, error) || !begin_changes_locked(file, error))
        return false;
    const Object *landing = file->appends && file->lands ? file->place.replaces : NULL;
    if (!landing || offset >= landing->size)
        return true;
    object_assign(&file->place.replaces, NULL);
    return delivery_turn_back(file->delivery) ||
           error_set(error, ESPIPE, "it was changed in the middle while being appended to");
}

static void add_writer_locked(File *file, uint64_t owner) {
    file->written = true;
    file->orphaned = false;
    for (unsigned i = 0; i < file->writers->len; i++)
        if (g_array_index(file->writers, uint64_t, i) == owner)
            return;
    g_array_append_val(file->writers, owner);
}

bool file_write(File *file, const Caller *caller, uint64_t offset, const void *data, size_t length,
                GError **error) {
    LOCKED(&file->lock);
    if (!file_is_sound_locked(file, error))
        return false;
    GError *cause = NULL;
    if (!prepare_change_locked(file, offset, &cause) ||
        !draft_write(delivery_draft(file->delivery), offset == AT_END ? file->size : offset, data,
                     length, &cause) ||
        !after_change_locked(file, &cause))
        return file_fail_locked(file, cause, error);
    add_writer_locked(file, caller->owner);
    return true;
}

bool file_resize(File *file, uint64_t size, GError **error) {
    LOCKED(&file->lock);
    if (!file_is_sound_locked(file, error))
        return false;
    if (size == file->size)
        return true;
    GError *cause = NULL;
    return (prepare_change_locked(file, size, &cause) &&
            draft_resize(delivery_draft(file->delivery), size, &cause) &&
            after_change_locked(file, &cause)) ||
           file_fail_locked(file, cause, error);
}

static size_t length_within(uint64_t size, uint64_t offset, size_t length) {
    return offset < size ? MIN(length, size - offset) : 0;
}

/* Returns whether the file is in the journal, and if so whether it was read in `read`. */
static bool read_if_sealed(File *file, uint64_t offset, void *out, size_t *length, bool *read,
                           GError **error) {
    LOCKED(&file->sealed_lock);
    const JournalEntry *entry = file->sealed;
    if (!entry)
        return false;
    *length = length_within(entry->size, offset, *length);
    *read = journal_entry_read(entry, offset, out, *length, error);
    return true;
}

bool file_read(File *file, uint64_t offset, void *out, size_t *length, GError **error) {
    bool read;
    if (read_if_sealed(file, offset, out, length, &read, error))
        return read;
    LOCKED(&file->lock);
    if (!file_is_sound_locked(file, error))
        return false;
    *length = length_within(file->size, offset, *length);
    if (*length == 0)
        return true;
    if (file->delivery)
        return draft_read(delivery_draft(file->delivery), offset, out, *length, error);
    if (file->entry)
        return journal_entry_read(file->entry, offset, out, *length, error);
    if (!file->base_reader)
        file->base_reader = reader_new(&file->fs->lake->config.transfers, file->base);
    return reader_read(file->base_reader, offset, out, *length, error);
}

bool file_set_mtime(File *file, int64_t mtime, GError **error) {
    LOCKED(&file->lock);
    int64_t shown = mtime != NO_TIME ? mtime : time_now();
    if (!file_is_sound_locked(file, error))
        return false;
    if (file->delivery) {
        file->given_mtime = mtime;
    } else if (file->entry) {
        if (!journal_entry_amend(file->entry, &file->entry->place, shown, error))
            return false;
    } else if (file->base && file->place.path) {
        bool is_replaced = object_same(file->base, file->place.replaces);
        g_autoptr(Object) object = object_ref(file->base);
        if (!ownership_set_mtime(file->fs, file->place.path, &object, shown, error))
            return false;
        set_base_locked(file, object);
        if (is_replaced)
            object_assign(&file->place.replaces, object);
    }
    file->mtime = shown;
    return true;
}

char *file_key(File *file) {
    LOCKED(&file->lock);
    if (file->base && !file->delivery && !file->entry)
        return g_strdup(file->base->key);
    return file->place.path ? place_key(&file->place) : NULL;
}

static bool journal_changes_locked(File *file, GError **error) {
    if (!draft_detach_from_base(delivery_draft(file->delivery), error) ||
        !journal_entry_seal(file->entry, file->entry_bytes, &file->place, file->given_mtime,
                            properties_of(file), error))
        return false;
    end_delivery_locked(file);
    file->sealed = file->entry;
    write_behind_add(file->fs->write_behind, file, &file->place);
    return true;
}

static bool store_changes_locked(File *file, GError **error) {
    bool stored;
    g_autoptr(Object) object =
        delivery_commit(file->delivery, &file->place, file->given_mtime, &stored, error);
    if (!object)
        return false;
    end_delivery_locked(file);
    file_adopt_locked(file, object, stored);
    return true;
}

bool file_commit_locked(File *file, GError **error) {
    if (file->orphaned)
        file_abandon_locked(file, "a process that had it open was killed");
    if (!file_is_sound_locked(file, error))
        return false;
    /* An empty file whose name was since opened afresh has nothing to add to that. */
    bool displaced =
        !file->written && file->size == 0 && !pending_contains(file->fs->pending, file);
    if (!file->delivery || !file->place.path || file->staged_by || displaced)
        return true;
    GError *cause = NULL;
    file->fs->committing++;
    bool committed =
        file->entry ? journal_changes_locked(file, &cause) : store_changes_locked(file, &cause);
    file->fs->last_write = clock_now();
    file->fs->committing--;
    return committed || file_fail_locked(file, cause, error);
}

bool file_commit(File *file, GError **error) {
    LOCKED(&file->lock);
    return file_commit_locked(file, error);
}

bool file_settle(File *file, GError **error) {
    LOCKED(&file->lock);
    return file_settle_locked(file, error);
}

bool file_sync(File *file, GError **error) {
    LOCKED(&file->lock);
    file->wants_sync = true;
    return file_commit_locked(file, error) && file_settle_locked(file, error);
}

void file_publish(File *file) {
    LOCKED(&file->lock);
    file->descriptors = 1;
    pending_put(file->fs->pending, file, file->place.path);
}

bool file_join(File *file) {
    LOCKED(&file->lock);
    bool open = file->descriptors > 0 && pending_contains(file->fs->pending, file);
    file->descriptors += open;
    return open;
}

void file_leave(File *file) {
    LOCKED(&file->lock);
    if (--file->descriptors > 0)
        return;
    g_autoptr(GError) error = NULL;
    if (!file->failure && !file_commit_locked(file, &error) && error_code(error) != ECANCELED)
        fs_log(file->fs, LOG_ERR, file->place.path, error->message);
    file_retire_locked(file);
}
