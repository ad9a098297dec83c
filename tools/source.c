#include "tools/source.h"

#include "core/local_store.h"
#include "s3/store.h"
#include "sftp/store.h"

#define LONGEST_ADAPTIVE_TTL 60.0

static const char *const schemes[] = {
    [SOURCE_S3] = "s3://", [SOURCE_SFTP] = "sftp://", [SOURCE_LOCAL] = "file://"};

static const char *location_of(const Source *source) {
    return source->url + strlen(schemes[source->kind]);
}

const char *source_local_folder(const Source *source) {
    return source->kind == SOURCE_LOCAL ? location_of(source) : NULL;
}

const char *source_key_in_url(const char *url) {
    return strchr(strstr(url, "://") + strlen("://"), '/') +
           g_str_has_prefix(url, schemes[SOURCE_S3]);
}

/* Not /tmp, which is often memory. */
char *source_temp_folder(void) {
    const char *given = g_getenv("TMPDIR");
    return g_canonicalize_filename(given && *given ? given : "/var/tmp", NULL);
}

static void source_free(void *data) {
    g_autofree Source *source = data;
    g_clear_pointer(&source->lake, lake_free);
    g_clear_pointer(&source->store, store_free);
    g_free(source->name);
    g_free(source->url);
}

static void provide_list(Sources *sources) {
    if (!sources->list)
        sources->list = g_ptr_array_new_with_free_func(source_free);
}

Source *sources_add(Sources *sources, const char *name, const char *url, GError **error) {
    Source source = {.url = (char *)url};
    while (source.kind < G_N_ELEMENTS(schemes) &&
           g_ascii_strncasecmp(url, schemes[source.kind], strlen(schemes[source.kind])) != 0)
        source.kind++;
    if (source.kind == G_N_ELEMENTS(schemes) ||
        (source.kind == SOURCE_LOCAL && *location_of(&source) != '/')) {
        error_set(error, EINVAL,
                  "the source must be s3://, s3://BUCKET[/PREFIX], "
                  "sftp://[USER@]HOST[:PORT][/PATH] or file:///DIR");
        return NULL;
    }
    g_auto(SftpAddress) address = {0};
    if (source.kind == SOURCE_SFTP && !sftp_address_parse(&address, location_of(&source), error))
        return NULL;
    provide_list(sources);
    Source *added =
        g_memdup2(&(Source){g_strdup(name), g_strdup(url), source.kind}, sizeof(Source));
    g_ptr_array_add(sources->list, added);
    return added;
}

Source *sources_add_place(Sources *sources, const char *word, GError **error) {
    g_autofree char *path = g_canonicalize_filename(word, NULL);
    g_autofree char *url = g_strconcat(schemes[SOURCE_LOCAL], path, NULL);
    return sources_add(sources, NULL, !*word || strstr(word, "://") ? word : url, error);
}

static bool has_kind(const Sources *sources, SourceKind kind) {
    for (unsigned i = 0; i < sources->list->len; i++)
        if (((Source *)sources->list->pdata[i])->kind == kind)
            return true;
    return false;
}

static bool lands(const Options *options) {
    return g_ascii_strcasecmp(options->partition, "none") != 0;
}

static bool check_encryption(const Options *options, GError **error) {
    static const char *const kinds[] = {"AES256", "aws:kms", "aws:kms:dsse", NULL};
    if (options->sse && !g_strv_contains(kinds, options->sse))
        return error_set(error, EINVAL, "--sse takes AES256, aws:kms or aws:kms:dsse, not '%s'",
                         options->sse);
    return !options->sse_kms_key || g_strcmp0(options->sse, "AES256") != 0 ||
           error_set(error, EINVAL, "--sse-kms-key needs --sse aws:kms, not AES256");
}

static bool has_several_accounts(const Sources *sources) {
    const char *first = NULL;
    for (unsigned i = 0; i < sources->list->len; i++) {
        const Source *source = sources->list->pdata[i];
        const char *location = location_of(source);
        size_t length = strcspn(location, "/");
        if (source->kind == SOURCE_SFTP && !first)
            first = location;
        else if (source->kind == SOURCE_SFTP &&
                 (strcspn(first, "/") != length || strncmp(first, location, length) != 0))
            return true;
    }
    return false;
}

/* One partner must not be sent another's password. */
static bool check_passwords(const Sources *sources, GError **error) {
    const char *file = sources->options->password_file;
    bool is_shared =
        g_getenv(SECRET_VARIABLES "PASSWORD") || (file && !g_file_test(file, G_FILE_TEST_IS_DIR));
    return !is_shared || !has_several_accounts(sources) ||
           error_set(error, EINVAL,
                     "with several SFTP accounts each needs its own password: set " SECRET_VARIABLES
                     "PASSWORD_NAME, or give --password-file a folder with a file for each NAME");
}

bool sources_prepare(Sources *sources, const Options *options, GError **error) {
    sources->options = options;
    provide_list(sources);
    if (!has_kind(sources, SOURCE_S3) &&
        (options->sse || options->sse_kms_key || options->storage_class))
        return error_set(error, EINVAL, "--sse, --sse-kms-key and --storage-class need s3://");
    if (!has_kind(sources, SOURCE_S3) && !has_kind(sources, SOURCE_LOCAL) && options->write_behind)
        return error_set(error, EINVAL, "--write-behind is not for sftp://");
    if (!check_encryption(options, error) || !check_passwords(sources, error))
        return false;
    sources->partitioning = partitioning_new(
        lands(options) ? options->partition : PARTITION_DEFAULT, options->timezone, error);
    return sources->partitioning != NULL;
}

static double retry_seconds(const Options *options) {
    return (double)options->retry_timeout / 1000;
}

static Store *open_s3(const Source *source, const Options *options, GError **error) {
    g_autofree char *state_dir = g_build_filename(g_get_user_state_dir(), "hourfs", NULL);
    g_autofree char *storage_class =
        options->storage_class ? g_ascii_strup(options->storage_class, -1) : NULL;
    S3Options s3 = {
        .endpoint = options->endpoint,
        .region = options->region,
        .profile = options->profile,
        .ca_bundle = options->ca_bundle,
        .anonymous = options->anonymous,
        .sse = options->sse,
        .sse_kms_key = options->sse_kms_key,
        .storage_class = storage_class,
        .concurrency = (unsigned)options->concurrency,
        .retry_seconds = retry_seconds(options),
        .state_dir = state_dir,
    };
    return s3_store_new(location_of(source), &s3, error);
}

static char *password_variable(const Sources *sources, const Source *source) {
    g_autofree char *name = g_ascii_strup(source->name ? source->name : "", -1);
    g_autofree char *own =
        g_strconcat(SECRET_VARIABLES "PASSWORD_", g_strdelimit(name, "-.", '_'), NULL);
    return g_strdup(g_getenv(own) || has_several_accounts(sources) ? own
                                                                   : SECRET_VARIABLES "PASSWORD");
}

static Store *open_sftp(const Sources *sources, const Source *source, const GPtrArray *others,
                        GError **error) {
    const Options *options = sources->options;
    const char *given = options->password_file;
    g_autofree char *file = given && g_file_test(given, G_FILE_TEST_IS_DIR)
                                ? g_build_filename(given, source->name, NULL)
                                : g_strdup(given);
    g_autofree char *variable = password_variable(sources, source);
    SftpOptions sftp = {
        .identity = options->identity,
        .known_hosts = options->known_hosts,
        .ssh_config = options->ssh_config,
        .ssh_command = options->ssh_command,
        .password = {file, variable},
        .passphrase = {options->passphrase_file, SECRET_VARIABLES "PASSPHRASE"},
        .connections = (unsigned)options->connections,
        .retry_seconds = retry_seconds(options),
        .prefetch = options->prefetch,
        .opens_once = options->command != FOR_MOUNT,
        .budget = sources->budget,
    };
    g_auto(SftpAddress) address = {0};
    return sftp_address_parse(&address, location_of(source), error)
               ? sftp_store_new(&address, &sftp, others, error)
               : NULL;
}

static Lake *open_lake(const Sources *sources, Store *store) {
    const Options *options = sources->options;
    bool grows = options->part_size == UNSET, adaptive = options->cache_ttl == UNSET;
    uint64_t size = grows ? DEFAULT_PART_BYTES : options->part_size;
    size = (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    return lake_new(&(LakeConfig){
        .transfers = {.store = store,
                      .budget = sources->budget,
                      .parts = {size, grows},
                      .threshold = options->multipart_threshold == UNSET
                                       ? size
                                       : options->multipart_threshold,
                      .concurrency = (unsigned)options->concurrency},
        .partitioning = sources->partitioning,
        .lands = lands(options) && !store->in_place,
        .replace = options->replace,
        .lookback = options->lookback,
        .lifetime = {adaptive ? LONGEST_ADAPTIVE_TTL : (double)options->cache_ttl / 1000, adaptive},
    });
}

bool sources_connect(Sources *sources, GError **error) {
    g_autofree char *temp_folder = source_temp_folder();
    /* The rest is for the buffers of libfuse and libcurl. */
    sources->budget = budget_new(sources->options->memory / 4 * 3, temp_folder, error);
    if (!sources->budget)
        return false;
    g_autoptr(GPtrArray) stores = g_ptr_array_new();
    for (unsigned i = 0; i < sources->list->len; i++) {
        Source *source = sources->list->pdata[i];
        source->store = source->kind == SOURCE_S3     ? open_s3(source, sources->options, error)
                        : source->kind == SOURCE_SFTP ? open_sftp(sources, source, stores, error)
                                                      : local_store_new(location_of(source), error);
        if (!source->store)
            return false;
        g_ptr_array_add(stores, source->store);
    }
    for (unsigned i = 0; i < sources->list->len; i++) {
        Source *source = sources->list->pdata[i];
        if (!source->store->ops->check(source->store, error))
            return false;
        source->lake = open_lake(sources, source->store);
    }
    return true;
}

void sources_clear(Sources *sources) {
    g_clear_pointer(&sources->list, g_ptr_array_unref);
    g_clear_pointer(&sources->budget, budget_free);
    g_clear_pointer(&sources->partitioning, partitioning_free);
}
