#include "fs/edit.h"

#include <fcntl.h>

#include "core/log.h"
#include "core/sync.h"
#include "fs/edits.h"
#include "fs/opening.h"
#include "fs/sources.h"
#include "fs/unstored.h"

static const InPlaceOps *ops_of(const Edit *edit) {
    return edit->fs->lake->store->in_place;
}

/* Takes over `state`, which may be NULL for a failure. */
static bool show_locked(Edit *edit, Object *given) {
    g_autoptr(Object) state = given;
    if (!state)
        return false;
    edit->size = state->size;
    edit->mtime = state->modified;
    edit->mode = state->mode;
    edit->fs->last_write = clock_now();
    if (edit->path)
        lake_note(edit->fs->lake, edit->path, state);
    return true;
}

static bool is_sound_locked(const Edit *edit, GError **error) {
    return !edit->failure || error_copy(error, edit->failure);
}

/* Takes over `cause`. */
static bool fail_locked(Edit *edit, GError *cause, GError **error) {
    edit->failure = cause;
    edit->closed = true;
    g_clear_pointer(&edit->meter, meter_free);
    g_clear_pointer(&edit->editor, ops_of(edit)->editor_free);
    if (edit->path) {
        g_prefix_error(&edit->failure, "'%s' was not stored in full: ", edit->path);
        if (error_code(cause) == ECANCELED)
            fs_log(edit->fs, LOG_WARNING, edit->path, edit->failure->message);
        else
            unstored_add(edit->fs->unstored, edit->path, edit->failure);
        edits_remove(edit->fs->edits, edit);
        lake_forget(edit->fs->lake, edit->path);
    }
    return error_copy(error, edit->failure);
}

static bool settle_locked(Edit *edit, Settling how, GError **error) {
    if (!is_sound_locked(edit, error))
        return false;
    GError *cause = NULL;
    edit->fs->committing++;
    bool settled = show_locked(edit, ops_of(edit)->editor_settle(edit->editor, how, &cause));
    edit->fs->committing--;
    if (!settled)
        return fail_locked(edit, cause, error);
    g_hash_table_remove_all(edit->owners);
    g_clear_pointer(&edit->meter, meter_free);
    edit->closed_size = edit->size;
    edit->closed = how == SETTLE_CLOSE;
    return true;
}

static bool alter_locked(Edit *edit, const Alteration *change, GError **error) {
    edit->closed = false;
    return show_locked(edit, ops_of(edit)->editor_alter(edit->editor, change, error));
}

/* Gives false with no error if its writers have gone. */
static bool join(Edit *edit, int flags, GError **error) {
    LOCKED(&edit->lock);
    if (edit->closed || edit->writers == 0 || !edit->path)
        return false;
    if (flags & O_EXCL)
        return error_set(error, EEXIST, "it is being written");
    Alteration emptying = NO_ALTERATION;
    emptying.size = 0;
    if (!ops_of(edit)->editor_widen(edit->editor, flags, error) ||
        ((flags & O_TRUNC) && !alter_locked(edit, &emptying, error)))
        return false;
    edit->writers++;
    return true;
}

Edit *edit_open(Fs *fs, const char *path, int flags, uint32_t mode, GError **error) {
    Store *store = fs->lake->store;
    LOCKED(name_lock(fs, path));
    g_autoptr(Edit) earlier = edits_find(fs->edits, path);
    g_autoptr(GError) failure = NULL;
    if (earlier && join(earlier, flags, &failure))
        return g_steal_pointer(&earlier);
    Object *state = NULL;
    Editor *editor = !failure && store->ops->check_key(store, path, &failure)
                         ? store->in_place->edit(store, path, flags, mode, &state, &failure)
                         : NULL;
    if (!editor) {
        if (lake_is_outdated_by(failure))
            lake_forget(fs->lake, path);
        error_copy(error, failure);
        return NULL;
    }
    Edit *edit = g_atomic_rc_box_new(Edit);
    *edit = (Edit){.fs = fs,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .path = g_strdup(path),
                   .editor = editor,
                   .writers = 1,
                   .owners = g_hash_table_new(NULL, NULL)};
    show_locked(edit, state);
    if (flags & (O_TRUNC | O_EXCL))
        unstored_remove(fs->unstored, path);
    edits_put(fs->edits, edit, path);
    return edit;
}

bool edit_join_reader(Edit *edit) {
    LOCKED(&edit->lock);
    bool is_open = edit->writers > 0 && !edit->closed;
    edit->readers += is_open;
    return is_open;
}

void edit_leave(Edit *edit, bool writer) {
    LOCKED(&edit->lock);
    edit->writers -= writer;
    edit->readers -= !writer;
    g_autoptr(GError) error = NULL;
    /* A removed file lives on only in the handle that its readers use. */
    if (edit->writers > 0 || (edit->readers > 0 && !edit->path && !edit->closed))
        return;
    if (!edit->closed && !settle_locked(edit, SETTLE_CLOSE, &error))
        fs_log(edit->fs, LOG_ERR, edit->path, error->message);
    if (edit->readers > 0)
        return;
    edits_remove(edit->fs->edits, edit);
    g_clear_pointer(&edit->editor, ops_of(edit)->editor_free);
}

Edit *edit_ref(Edit *edit) {
    return g_atomic_rc_box_acquire(edit);
}

static void edit_clear(void *data) {
    Edit *edit = data;
    g_clear_pointer(&edit->editor, ops_of(edit)->editor_free);
    g_hash_table_unref(edit->owners);
    g_clear_pointer(&edit->meter, meter_free);
    g_clear_error(&edit->failure);
    g_free(edit->path);
}

void edit_unref(Edit *edit) {
    g_atomic_rc_box_release_full(edit, edit_clear);
}

bool edit_write(Edit *edit, const Caller *caller, uint64_t offset, const void *data, size_t length,
                GError **error) {
    LOCKED(&edit->lock);
    if (!is_sound_locked(edit, error))
        return false;
    GError *cause = NULL;
    offset = offset == AT_END ? edit->size : offset;
    edit->closed = false;
    if (!edit->meter)
        edit->meter = meter_new(edit->fs->lake->store, edit->path ? edit->path : "", true);
    if (!ops_of(edit)->editor_write(edit->editor, offset, data, length, &cause))
        return fail_locked(edit, cause, error);
    g_hash_table_add(edit->owners, GSIZE_TO_POINTER(caller->owner));
    edit->size = MAX(edit->size, offset + length);
    meter_set_size(edit->meter, edit->size, false);
    meter_add(edit->meter, length);
    edit->mtime = time_now();
    edit->fs->last_write = clock_now();
    return true;
}

bool edit_read(Edit *edit, uint64_t offset, void *out, size_t *length, GError **error) {
    LOCKED(&edit->lock);
    return is_sound_locked(edit, error) &&
           ops_of(edit)->editor_read(edit->editor, offset, out, length, error);
}

bool edit_alter(Edit *edit, const Alteration *change, bool *applies, GError **error) {
    LOCKED(&edit->lock);
    *applies = edit->writers > 0 && (!edit->closed || edit->failure || change->size != SAME_SIZE);
    return !*applies || (is_sound_locked(edit, error) && alter_locked(edit, change, error));
}

static bool flush_locked(Edit *edit, bool last, GError **error) {
    Store *store = edit->fs->lake->store;
    if (last && edit->writers == 1 && edit->path)
        return settle_locked(edit, SETTLE_CLOSE, error);
    if (last || store->in_place->has_plain_files(store))
        return settle_locked(edit, SETTLE_WRITES, error);
    /* Here it may not be possible to go on writing a file once it has taken the old one's place. */
    GError *cause = NULL;
    return ops_of(edit)->editor_drain(edit->editor, &cause) || fail_locked(edit, cause, error);
}

bool edit_flush(Edit *edit, const Caller *caller, pid_t opener, uint64_t inode, GError **error) {
    bool last = !edit->closed && caller_closes_last(caller->pid, opener, inode);
    bool killed = !edit->closed && caller_was_killed(caller);
    LOCKED(&edit->lock);
    bool wrote = g_hash_table_contains(edit->owners, GSIZE_TO_POINTER(caller->owner)) ||
                 g_hash_table_contains(edit->owners, NULL);
    /* A gateway may report a failure only at the close, so that is not left to the release. */
    last |= wrote && caller->pid == 0;
    if (!is_sound_locked(edit, error))
        return false;
    if (killed && (wrote || last) && ops_of(edit)->editor_replaces(edit->editor)) {
        GError *cause = NULL;
        error_set(&cause, ECANCELED, "its writer was killed, so the old file stays");
        return fail_locked(edit, cause, error);
    }
    return !(wrote || last) || flush_locked(edit, last, error);
}

Object *edit_reopen(Edit *edit, GError **error) {
    LOCKED(&edit->lock);
    Store *store = edit->fs->lake->store;
    if (!is_sound_locked(edit, error))
        return NULL;
    g_autoptr(Object) known =
        object_new(g_strdup(edit->path ? edit->path : ""), "", edit->size, edit->mtime);
    g_autoptr(Object) opened =
        edit->path ? ops_of(edit)->open(store, known, SMALL_FILE_BYTES, NULL) : NULL;
    if (opened && (opened->size > edit->closed_size ||
                   (opened->size == edit->closed_size && opened->modified == known->modified)))
        return g_steal_pointer(&opened);
    error_set(error, ESTALE, "it was replaced or removed since it was opened");
    return NULL;
}

void edit_refresh(Edit *edit, double seconds) {
    LOCKED(&edit->lock);
    if (!edit->closed || edit->readers == 0 || !edit->path ||
        clock_now() < edit->checked_at + seconds)
        return;
    Store *store = edit->fs->lake->store;
    g_autoptr(Object) present = store->ops->look(store, edit->path, NULL);
    edit->checked_at = clock_now();
    if (present && present->size > edit->size)
        edit->size = present->size;
}

bool edit_sync(Edit *edit, GError **error) {
    LOCKED(&edit->lock);
    return edit->closed && edit->writers == 0 ? is_sound_locked(edit, error)
                                              : settle_locked(edit, SETTLE_DISK, error);
}

void edit_fail(Edit *edit, const GError *cause) {
    LOCKED(&edit->lock);
    if (!edit->failure)
        fail_locked(edit, g_error_copy(cause), NULL);
}

void edit_cut_off(Edit *edit) {
    GError *cause = NULL;
    LOCKED(&edit->lock);
    if (edit->closed)
        return;
    ops_of(edit)->editor_drain(edit->editor, NULL);
    error_set(&cause, EIO, "the mount ended while it was being written");
    fail_locked(edit, cause, NULL);
}

bool edit_settle_locked(Edit *edit, GError **error) {
    return edit->closed || settle_locked(edit, SETTLE_WRITES, error);
}

void edit_move_locked(Edit *edit, const char *path) {
    if (edit->editor)
        ops_of(edit)->editor_moved(edit->editor, path);
    g_free(edit->path);
    edit->path = g_strdup(path);
    if (path && edit->editor)
        edits_put(edit->fs->edits, edit, path);
    else
        edits_remove(edit->fs->edits, edit);
}
