#include "sftp/store.h"

#include "sftp/download.h"
#include "sftp/editor.h"
#include "sftp/list.h"
#include "sftp/look.h"
#include "sftp/names.h"

#define MOST_WORKERS 256

char *sftp_path(const SftpStore *store, const char *key) {
    char *path = g_strconcat(*key == '/' ? "" : store->root, key, NULL);
    if (path[1] && key_is_folder(path))
        path[strlen(path) - 1] = '\0';
    return path;
}

char *sftp_spare_key(const SftpStore *store, const char *key) {
    g_autofree char *folder = key_parent(key);
    return g_strdup_printf("%s%s%08x.tmp", folder, store->spare_prefix, g_random_int());
}

static char *sftp_real_path(Store *base, const char *folder, GError **error) {
    const SftpStore *store = (SftpStore *)base;
    if (!*folder && store->is_checked)
        return g_strdup(store->root);
    g_autofree char *path = sftp_path(store, folder);
    g_autoptr(Future) asked =
        pool_ask(store->pool, call_on_path(FXP_REALPATH, FXP_NAME, path), error);
    if (!asked)
        return NULL;
    const GArray *names = ((const Reply *)future_get(asked, NULL))->names;
    const char *real = names->len == 1 ? g_array_index(names, Name, 0).name : "";
    if (*real == '/' && strlen(real) < PATH_MAX)
        return g_build_filename(real, "/", NULL);
    error_set(error, EPROTO, "the server gave no usable path");
    return NULL;
}

/* As the server spells it, so that its links are told apart, and all its aliases are one store. */
static void settle_root(SftpStore *store) {
    char *real = sftp_real_path(&store->store, "", NULL);
    if (real) {
        g_free(store->root);
        store->root = real;
    }
    const Account *account = pool_account(store->pool);
    g_free(store->store.identity);
    store->store.identity = g_strdup_printf("sftp://%s@%s:%s%s", account->user, account->host,
                                            account->port, store->root);
    store->is_checked = true;
}

static bool sftp_check(Store *base, GError **error) {
    SftpStore *store = (SftpStore *)base;
    if (!pool_start(store->pool, error))
        return false;
    g_autoptr(Connection) connection = pool_peek(store->pool);
    if (!connection)
        return error_set(error, EIO, "%s has hung up", store->url);
    g_autoptr(Future) looked = look_start(store, connection, FXP_STAT, "");
    if (!store->is_checked)
        settle_root(store);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Object) root = look_finish(store, connection, looked, "", &failure);
    if (error_code(failure) == ENOENT)
        return error_set(error, ENOENT,
                         "%s does not exist; a path starts at the server's top, or with /~/ at the "
                         "home folder",
                         store->url);
    if (!root)
        return error_set(error, error_code(failure), "cannot open %s: %s", store->url,
                         failure->message);
    return S_ISDIR(root->mode) || error_set(error, ENOTDIR, "%s is not a folder", store->url);
}

static bool sftp_check_key(Store *base, const char *key, GError **error) {
    return strlen(((SftpStore *)base)->root) + strlen(key) < PATH_MAX ||
           error_set(error, ENAMETOOLONG, "the path is too long");
}

static char *sftp_url(Store *base, const char *key) {
    return g_strconcat(((SftpStore *)base)->url, key, NULL);
}

static bool sftp_lists_flat(Store *base, const char *folder) {
    return false;
}

static bool has_plain_files(Store *base) {
    return sftp_has_plain_files((SftpStore *)base);
}

static bool sftp_measure(Store *base, struct statvfs *space, GError **error) {
    const SftpStore *store = (SftpStore *)base;
    g_autoptr(Connection) connection = pool_peek(store->pool);
    if (!connection || !connection_offers(connection, STATVFS))
        return true;
    Call *call = call_on_path(FXP_EXTENDED, FXP_EXTENDED_REPLY, STATVFS);
    call_add_text(call, store->root);
    g_autoptr(Future) asked = pool_ask(store->pool, call, error);
    if (!asked)
        return false;
    Span numbers = reply_span(future_get(asked, NULL));
    struct statvfs told = *space;
    told.f_bsize = span_take_u64(&numbers);
    told.f_frsize = span_take_u64(&numbers);
    told.f_blocks = span_take_u64(&numbers);
    told.f_bfree = span_take_u64(&numbers);
    told.f_bavail = span_take_u64(&numbers);
    told.f_files = span_take_u64(&numbers);
    told.f_ffree = span_take_u64(&numbers);
    if (!numbers.broken)
        *space = told;
    return true;
}

static void sftp_free(Store *base) {
    g_autofree SftpStore *store = (SftpStore *)base;
    pool_stop(store->pool);
    workers_free(store->workers);
    pool_unref(store->pool);
    g_free(store->spare_prefix);
    g_free(store->url);
    g_free(store->root);
}

static const StoreOps sftp_ops = {
    .check = sftp_check,
    .check_key = sftp_check_key,
    .url = sftp_url,
    .lists_flat = sftp_lists_flat,
    .stat = sftp_stat,
    .list = sftp_list,
    .read = sftp_read,
    .remove = sftp_remove,
    .look = sftp_look,
    .make_folder = sftp_make_folder,
    .rename = sftp_rename,
    .real_path = sftp_real_path,
    .free = sftp_free,
};

static const InPlaceOps in_place_ops = {
    .open = sftp_open,
    .follow = sftp_follow,
    .has_plain_files = has_plain_files,
    .alter = sftp_alter,
    .make_link = sftp_make_link,
    .read_link = sftp_read_link,
    .measure = sftp_measure,
    .edit = sftp_edit,
    .editor_widen = sftp_editor_widen,
    .editor_write = sftp_editor_write,
    .editor_read = sftp_editor_read,
    .editor_alter = sftp_editor_alter,
    .editor_replaces = sftp_editor_replaces,
    .editor_drain = sftp_editor_drain,
    .editor_settle = sftp_editor_settle,
    .editor_moved = sftp_editor_moved,
    .editor_free = sftp_editor_free,
};

/* Takes over the account. Several accounts on one server divide its connections. */
static Pool *find_pool(Account *given, const SftpOptions *options, const GPtrArray *others,
                       GError **error) {
    g_autoptr(Account) account = given;
    g_autoptr(GPtrArray) pools = g_ptr_array_new();
    for (unsigned i = 0; i < others->len; i++) {
        const SftpStore *other = others->pdata[i];
        const Account *theirs = other->store.ops == &sftp_ops ? pool_account(other->pool) : NULL;
        if (!theirs || !account_shares_server(theirs, account))
            continue;
        if (g_str_equal(theirs->user, account->user))
            return pool_ref(other->pool);
        if (!g_ptr_array_find(pools, other->pool, NULL))
            g_ptr_array_add(pools, other->pool);
    }
    if (pools->len >= options->connections) {
        error_set(error, EINVAL, "each account on %s needs a connection; raise --connections",
                  account->host);
        return NULL;
    }
    Pool *pool = pool_new(g_steal_pointer(&account), options);
    g_ptr_array_add(pools, pool);
    for (unsigned i = 0; i < pools->len; i++)
        pool_set_most_connections(pools->pdata[i], options->connections / pools->len);
    return pool;
}

Store *sftp_store_new(const SftpAddress *address, const SftpOptions *options,
                      const GPtrArray *others, GError **error) {
    Account *account = account_new(address, options, error);
    Pool *pool = account ? find_pool(account, options, others, error) : NULL;
    if (!pool)
        return NULL;
    const char *path = *address->path ? address->path : "/~";
    g_autofree char *folder = g_strconcat(path, key_is_folder(path) ? "" : "/", NULL);
    SftpStore *store = g_new(SftpStore, 1);
    *store = (SftpStore){
        .store = {.ops = &sftp_ops,
                  .in_place = &in_place_ops,
                  .traffic = pool_traffic(pool),
                  .real_folders = true},
        .url = g_strconcat("sftp://", address->authority, folder, NULL),
        .pool = pool,
        .workers = workers_new("sftp-job", MOST_WORKERS),
        .budget = options->budget,
        .root =
            g_str_has_prefix(folder, "/~/") ? g_strconcat(".", folder + 2, NULL) : g_strdup(folder),
        .spare_prefix = g_strdup_printf(".hourfs-%08x", g_random_int()),
        .prefetch = options->prefetch,
    };
    return &store->store;
}
