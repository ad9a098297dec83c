#include "sftp/editor.h"

#include <fcntl.h>

#include "sftp/creation.h"
#include "sftp/fetch.h"
#include "sftp/look.h"
#include "sftp/names.h"
#include "sftp/outflow.h"

#define FSYNC "fsync@openssh.com"

typedef struct {
    Editor editor;
    Outflow flow;
    char *key, *stand_in;
    Attributes attributes; /* as last seen */
    uint32_t owed_mode;    /* to be set at the close, or SAME_MODE */
    bool is_closed;        /* and the server has confirmed that */
} SftpEditor;

static Object *state_of(const SftpEditor *editor) {
    Attributes shown = editor->attributes;
    shown.size = editor->flow.size;
    shown.mode =
        S_IFREG | ((editor->owed_mode != SAME_MODE ? editor->owed_mode : shown.mode) & ALLPERMS);
    return object_from_attributes(editor->key, &shown);
}

static uint32_t mode_to_owe(uint32_t mode) {
    return (mode & OWNER_ACCESS) != OWNER_ACCESS ? mode & ALLPERMS : SAME_MODE;
}

Editor *sftp_edit(Store *base, const char *path, int flags, uint32_t mode, Object **state,
                  GError **error) {
    SftpStore *store = (SftpStore *)base;
    Creation made;
    if (!creation_open(&made, store, path, flags, mode, error))
        return NULL;
    SftpEditor *editor = g_new(SftpEditor, 1);
    *editor = (SftpEditor){.editor = {base},
                           .key = g_strdup(path),
                           .stand_in = made.stand_in,
                           .attributes = made.attributes,
                           .owed_mode = made.is_new ? mode_to_owe(mode) : SAME_MODE};
    outflow_init(&editor->flow, store, sftp_path(store, made.stand_in ? made.stand_in : path),
                 made.file, made.flags, made.attributes.size);
    *state = state_of(editor);
    return &editor->editor;
}

/* What to do on the handle once the writes are through. */
typedef struct {
    Attributes change;
    bool syncs, closes;
} Errand;

static void see(SftpEditor *editor, const Attributes *now) {
    Outflow *flow = &editor->flow;
    if (now->has & HAS_MODE)
        editor->attributes.mode = now->mode;
    editor->attributes.mtime =
        now->has & HAS_TIMES ? now->mtime : (uint32_t)(time_now() / NANOS_PER_SECOND);
    /* Others may write to it too. A gateway may tell a size only after the close. */
    if (now->size > flow->size || ((now->has & HAS_SIZE) && (flow->flags & FXF_APPEND)))
        flow->size = flow->sure_size = now->size;
}

static bool run_errand_once(SftpEditor *editor, const Errand *errand, Attempt *attempt) {
    Outflow *flow = &editor->flow;
    Remote *lent = outflow_use(flow, attempt);
    if (!lent)
        return false;
    g_autoptr(Remote) file = remote_ref(lent);
    g_autoptr(Future) done = NULL;
    /* Repeating writes after a truncation would bring back what it cut off. */
    bool ready = !(errand->change.has & HAS_SIZE) || outflow_drain(flow, attempt);
    if (ready && errand->change.has) {
        Call *call = remote_call(file, FXP_FSETSTAT, FXP_STATUS);
        call_add_attributes(call, &errand->change);
        done = remote_send_in_order(file, call);
    } else if (ready && errand->syncs && connection_offers(remote_connection(file), FSYNC)) {
        Call *call = remote_extended_call(file, FSYNC);
        call->slow = true;
        done = remote_send_in_order(file, call);
    }
    if (done && !connection_is_openssh(remote_connection(file)))
        future_wait(done, NULL);
    g_autoptr(Future) stat = remote_send_in_order(file, remote_call(file, FXP_FSTAT, FXP_ATTRS));
    remote_rest(file);
    Attributes now;
    if (!ready || !(errand->closes ? outflow_close(flow, attempt) : outflow_drain(flow, attempt)) ||
        (done && !future_wait(done, &attempt->failure)) ||
        !file_attributes(file, stat, flow->path, &now, &attempt->failure))
        return false;
    if (errand->change.has & HAS_SIZE)
        flow->size = flow->sure_size = errand->change.size;
    see(editor, &now);
    return true;
}

static bool run_errand(SftpEditor *editor, const Errand *errand, GError **error) {
    Outflow *flow = &editor->flow;
    g_auto(Attempt) attempt = {flow->store->pool};
    editor->is_closed = false;
    while (attempt_next(&attempt, error)) {
        if (run_errand_once(editor, errand, &attempt)) {
            editor->is_closed = errand->closes;
            return true;
        }
        /* Either size may be found after a cut. */
        if ((errand->change.has & HAS_SIZE) && error_code(attempt.failure) == CUT) {
            flow->sure_size = MIN(flow->sure_size, errand->change.size);
            flow->size = MAX(flow->size, errand->change.size);
        }
    }
    return false;
}

bool sftp_editor_replaces(const Editor *base) {
    return ((const SftpEditor *)base)->stand_in != NULL;
}

bool sftp_editor_drain(Editor *base, GError **error) {
    return run_errand((SftpEditor *)base, &(Errand){0}, error);
}

bool sftp_editor_widen(Editor *base, int flags, GError **error) {
    SftpEditor *editor = (SftpEditor *)base;
    Outflow *flow = &editor->flow;
    uint32_t wanted = flow->flags | ((flags & O_ACCMODE) == O_RDWR ? FXF_READ : 0);
    if (!(flags & O_APPEND))
        wanted &= ~(uint32_t)FXF_APPEND;
    if (wanted == flow->flags)
        return true;

    if (!sftp_editor_drain(base, error))
        return false;
    g_auto(Attempt) attempt = {flow->store->pool};
    while (attempt_next(&attempt, error))
        if (outflow_reopen(flow, wanted, &attempt))
            return true;
    return false;
}

bool sftp_editor_write(Editor *base, uint64_t offset, const void *data, size_t length,
                       GError **error) {
    SftpEditor *editor = (SftpEditor *)base;
    editor->is_closed = false;
    editor->attributes.mtime = (uint32_t)(time_now() / NANOS_PER_SECOND);
    return outflow_write(&editor->flow, offset, data, length, error);
}

bool sftp_editor_read(Editor *base, uint64_t offset, void *out, size_t *length, GError **error) {
    Outflow *flow = &((SftpEditor *)base)->flow;
    g_auto(Fetch) fetch = {0};
    *length = offset < flow->size ? MIN(*length, flow->size - offset) : 0;
    if (*length == 0)
        return true;
    if (!sftp_editor_widen(base, O_RDWR | O_APPEND, error) ||
        !fetch_new(&fetch, flow->store->budget, offset, *length, error))
        return false;
    g_auto(Attempt) attempt = {flow->store->pool};
    while (attempt_next(&attempt, error)) {
        Remote *file = outflow_use(flow, &attempt);
        bool read = file && outflow_drain(flow, &attempt) &&
                    fetch_finish(&fetch, file, NULL, &attempt.failure);
        if (file)
            remote_rest(file);
        *length = fetch_length(&fetch);
        if (read)
            return buffer_read(fetch.into, 0, out, *length, error);
    }
    return false;
}

Object *sftp_editor_alter(Editor *base, const Alteration *change, GError **error) {
    SftpEditor *editor = (SftpEditor *)base;
    Errand errand = {attributes_of_alteration(change, editor->attributes.mtime * NANOS_PER_SECOND)};
    errand.change.mode |= OWNER_ACCESS;
    if (!run_errand(editor, &errand, error))
        return NULL;
    if (change->mode != SAME_MODE)
        editor->owed_mode = mode_to_owe(change->mode);
    return state_of(editor);
}

Object *sftp_editor_settle(Editor *base, Settling how, GError **error) {
    SftpEditor *editor = (SftpEditor *)base;
    Errand errand = {.syncs = how == SETTLE_DISK, .closes = how == SETTLE_CLOSE};
    if (errand.closes && editor->owed_mode != SAME_MODE)
        errand.change = (Attributes){HAS_MODE, .mode = editor->owed_mode};
    if (!(errand.closes && editor->is_closed) && !run_errand(editor, &errand, error))
        return NULL;
    /* Other servers may be unable to rename an open file. */
    if (editor->stand_in && !errand.closes && !pool_is_openssh(editor->flow.store->pool) &&
        !run_errand(editor, &(Errand){.closes = true}, error))
        return NULL;
    if (editor->stand_in && !sftp_rename(base->store, editor->stand_in, editor->key, true, error))
        return NULL;
    if (editor->stand_in) {
        g_clear_pointer(&editor->stand_in, g_free);
        g_free(editor->flow.path);
        editor->flow.path = sftp_path(editor->flow.store, editor->key);
    }
    return state_of(editor);
}

void sftp_editor_moved(Editor *base, const char *path) {
    SftpEditor *editor = (SftpEditor *)base;
    g_free(editor->flow.path);
    editor->flow.path = path ? sftp_path(editor->flow.store, path) : NULL;
    if (path) {
        g_free(editor->key);
        editor->key = g_strdup(path);
    }
}

typedef struct {
    Store *store;
    char *key;
} Litter;

static void remove_litter(void *data) {
    g_autofree Litter *litter = data;
    g_autofree char *key = litter->key;
    sftp_remove(litter->store, key, NULL, NULL);
}

void sftp_editor_free(Editor *base) {
    g_autofree SftpEditor *editor = (SftpEditor *)base;
    SftpStore *store = editor->flow.store;
    outflow_clear(&editor->flow);
    g_autoptr(Connection) connection = editor->stand_in ? pool_peek(store->pool) : NULL;
    Litter *litter = editor->stand_in
                         ? g_memdup2(&(Litter){base->store, editor->stand_in}, sizeof(Litter))
                         : NULL;
    /* If the server is away, nobody should have to wait for it. */
    if (connection)
        remove_litter(litter);
    else if (litter)
        workers_add(store->workers, remove_litter, litter);
    g_free(editor->key);
}
