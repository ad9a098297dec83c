#include "sftp/list.h"

#include "core/log.h"
#include "core/walk.h"
#include "sftp/look.h"

#define FIRST_BATCHES 4
#define MOST_BATCHES 128
#define LOOKS_AT_ONCE 256
/* A server could go on for ever. */
#define MOST_NAMES 10000000

typedef struct {
    SftpStore *store;
    Listing *listing;
    const char *folder;
    GPtrArray *bare; /* keys that came without their attributes */
    size_t names, seen;
} Pass;

static void show(const Pass *pass, const Object *item) {
    const Listing *listing = pass->listing;
    if (g_str_has_prefix(item->key, listing->prefix) && g_strcmp0(item->key, listing->after) > 0)
        listing->visit(listing->data, item);
}

static void take_name(Pass *pass, const Name *name) {
    size_t length = strlen(name->name);
    if (strchr(name->name, '/') || length == 0 || length > NAME_MAX) {
        log_warning("the name '%.300s' in '/%s' is not shown, because no file can have it",
                    name->name, pass->folder);
        return;
    }
    if (!key_segment_is_usable(name->name, length) ||
        g_str_has_prefix(name->name, pass->store->spare_prefix))
        return;
    pass->names++;
    g_autofree char *key = g_strconcat(pass->folder, name->name, NULL);
    if (!attributes_are_whole(&name->attributes)) {
        g_ptr_array_add(pass->bare, g_steal_pointer(&key));
        return;
    }
    g_autoptr(Object) item = object_from_attributes(key, &name->attributes);
    show(pass, item);
}

static bool take_batch(Pass *pass, Future *batch, bool *ended, GError **error) {
    g_autoptr(GError) failure = NULL;
    const Reply *reply = future_get(batch, &failure);
    int code = error_code(failure);
    /* Past the end, some servers complain. */
    if (!reply && code != ENODATA && (!*ended || code == CUT || code == EINTR))
        return error_copy(error, failure);
    *ended |= !reply || reply->names->len == 0;
    for (unsigned i = 0; reply && i < reply->names->len; i++)
        take_name(pass, &g_array_index(reply->names, Name, i));
    pass->seen += reply ? reply->names->len : 0;
    return pass->seen <= MOST_NAMES ||
           error_set(error, EFBIG, "the folder has more than %d names", MOST_NAMES);
}

static bool read_names(Pass *pass, Remote *folder, GError **error) {
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func((GDestroyNotify)future_unref);
    size_t limit = pass->listing->limit;
    bool ended = false, enough = false;
    for (unsigned taken = 0;; taken++) {
        /* Most folders end with their second batch. Asking on before it would cost a round trip. */
        unsigned depth = taken == 1 ? 0 : MIN(FIRST_BATCHES + 3 * taken, MOST_BATCHES);
        enough |= limit > 0 && pass->names >= limit;
        while (!ended && !enough && batches->len < depth)
            g_ptr_array_add(batches,
                            remote_send(folder, remote_call(folder, FXP_READDIR, FXP_NAME)));
        if (batches->len == 0)
            break;
        g_autoptr(Future) batch = g_ptr_array_steal_index(batches, 0);
        if (!take_batch(pass, batch, &ended, error))
            return false;
    }
    pass->listing->stopped_at = ended ? NULL : g_strdup("");
    return true;
}

/* A name that has gone meanwhile is left out. One that cannot be looked at shows as a file. */
static bool show_bare(Pass *pass, Connection *connection, GError **error) {
    g_autoptr(GPtrArray) looks = g_ptr_array_new_with_free_func((GDestroyNotify)future_unref);
    for (unsigned i = 0; i < pass->bare->len; i++) {
        while (looks->len < LOOKS_AT_ONCE && i + looks->len < pass->bare->len)
            g_ptr_array_add(looks, look_start(pass->store, connection, FXP_LSTAT,
                                              pass->bare->pdata[i + looks->len]));
        const char *key = pass->bare->pdata[i];
        g_autoptr(Future) look = g_ptr_array_steal_index(looks, 0);
        g_autoptr(GError) failure = NULL;
        g_autoptr(Object) item = look_finish(pass->store, connection, look, key, &failure);
        int code = error_code(failure);
        if (code == CUT || code == EINTR || code == EPROTO)
            return error_copy(error, failure);
        if (!item && code != ENOENT)
            item = object_from_attributes(key, &(Attributes){0});
        if (item)
            show(pass, item);
    }
    return true;
}

static bool list_once(Pass *pass, Connection *connection, GError **error) {
    g_autofree char *path = sftp_path(pass->store, pass->folder);
    g_autoptr(GError) failure = NULL;
    Remote *folder = remote_open(pass->store->pool, connection,
                                 call_on_path(FXP_OPENDIR, FXP_HANDLE, path), &failure);
    if (!folder) {
        int code = error_code(failure);
        return (*pass->folder && (code == ENOENT || code == ENOTDIR)) || error_copy(error, failure);
    }
    bool read = read_names(pass, folder, error);
    remote_unref(folder);
    if (read && pass->names == 0 && *pass->folder) {
        g_autoptr(Object) itself =
            object_from_attributes(pass->folder, &(Attributes){.mode = S_IFDIR});
        show(pass, itself);
    }
    return read && show_bare(pass, connection, error);
}

typedef struct {
    Listing *listing;
    GError *failure;
} Descent;

static bool visit_below(void *data, const Object *item, bool is_empty_folder) {
    const Pass pass = {.listing = ((Descent *)data)->listing};
    if (is_empty_folder || !key_is_folder(item->key))
        show(&pass, item);
    return g_str_has_prefix(item->key, pass.listing->prefix);
}

static void fail_below(void *data, const char *folder, const GError *cause) {
    Descent *descent = data;
    if (!descent->failure)
        descent->failure = g_error_copy(cause);
}

bool sftp_list(Store *base, Listing *listing, GError **error) {
    SftpStore *store = (SftpStore *)base;
    g_autofree char *folder = key_folder(listing->prefix);
    if (listing->recursive) {
        Descent descent = {listing};
        walk_tree(base, folder, &(Walker){visit_below, fail_below, &descent});
        g_autoptr(GError) failure = descent.failure;
        return !failure || error_copy(error, failure);
    }
    g_auto(Attempt) attempt = {store->pool};
    while (attempt_next(&attempt, error)) {
        g_autoptr(GPtrArray) bare = g_ptr_array_new_with_free_func(g_free);
        if (list_once(&(Pass){store, listing, folder, bare}, attempt.connection, &attempt.failure))
            return true;
        g_clear_pointer(&listing->stopped_at, g_free);
    }
    return false;
}
