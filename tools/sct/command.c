#include "core/log.h"
#include "tools/commands.h"
#include "tools/sct/output.h"
#include "tools/sct/summary.h"
#include "tools/source.h"

typedef struct {
    const Options *options;
    CopyStyle style;
    GRegex *wanted; /* may be NULL */
    Sources sources;
    Shelf *export, *manifests, *sql;
} Job;

static void job_clear(Job *job) {
    copy_style_clear(&job->style);
    g_clear_pointer(&job->wanted, g_regex_unref);
    g_clear_pointer(&job->export, shelf_free);
    g_clear_pointer(&job->manifests, shelf_free);
    g_clear_pointer(&job->sql, shelf_free);
    sources_clear(&job->sources);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool is_url(const char *word) {
    return strstr(word, "://") != NULL;
}

static bool check_url(const char *what, const char *url, GError **error) {
    const char *host = is_url(url) ? strstr(url, "://") + strlen("://") : "";
    if (strcspn(host, ":@") < strcspn(host, "/"))
        return error_set(error, EINVAL, "%s, with no keys in it", what);
    return (g_str_has_prefix(url, "s3://") && url[strlen("s3://")] &&
            g_utf8_validate(url, -1, NULL)) ||
           error_set(error, EINVAL, "%s, not '%s'", what, url);
}

static bool read_job(Job *job, const Options *options, GError **error) {
    job->options = options;
    const char *places[] = {options->arguments->pdata[0], options->manifests};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (is_url(places[i]) &&
            (!check_url("a folder or s3://BUCKET[/PREFIX] is needed", places[i], error) ||
             !sources_add(&job->sources, NULL, places[i], error)))
            return false;
    if (options->region && !g_regex_match_simple("^[a-z0-9-]+\\z", options->region, G_REGEX_RAW, 0))
        return error_set(error, EINVAL, "'%s' is not a region; they look like eu-west-1",
                         options->region);
    if (options->schema && !g_utf8_validate(options->schema, -1, NULL))
        return error_set(error, EINVAL, "--schema is not UTF-8");
    if (is_url(options->sql))
        return error_set(error, EINVAL, "--sql takes a folder, not a URL");
    return (!options->url || check_url("--url takes s3://BUCKET[/PREFIX]", options->url, error)) &&
           copy_style_init(&job->style, options->iam_role, options->copy_options, error) &&
           options_pattern("--tables", options->tables, &job->wanted, error) &&
           sources_prepare(&job->sources, options, error);
}

static Shelf *shelf_of_source(const Job *job, unsigned index) {
    return shelf_in_lake(((Source *)job->sources.list->pdata[index])->lake);
}

static Shelf *place_manifests(const Job *job) {
    const char *given = job->options->manifests;
    if (is_url(given))
        return shelf_of_source(job, job->sources.list->len - 1);
    if (*given != '/' && key_segment_is_usable(given, strcspn(given, "/")))
        return shelf_below(job->export, given);
    Shelf *shelf = shelf_at_path(given);
    const char *export = job->export->path;
    if (export && g_str_has_prefix(shelf->path, export)) {
        g_free(shelf->url);
        shelf->url = g_strconcat(job->export->url, shelf->path + strlen(export), NULL);
    } else if (!shelf->url) {
        shelf->url = g_strconcat(job->export->url, DEFAULT_MANIFESTS "/", NULL);
        log_info("the statements expect the manifests of '%s' at %s", shelf->path, shelf->url);
    }
    return shelf;
}

static bool open_shelves(Job *job, GError **error) {
    const Options *options = job->options;
    const char *given = options->arguments->pdata[0];
    if (!is_url(given) && !g_file_test(given, G_FILE_TEST_IS_DIR))
        return error_set(error, ENOENT, "there is no folder '%s'", given);
    if (!sources_connect(&job->sources, error))
        return false;
    Shelf *export = job->export = is_url(given) ? shelf_of_source(job, 0) : shelf_at_path(given);
    g_autofree char *url =
        options->url ? g_strconcat(options->url, key_is_folder(options->url) ? "" : "/", NULL)
                     : NULL;
    if (url && g_strcmp0(url, export->url) != 0) {
        g_free(export->url);
        export->url = g_steal_pointer(&url);
        g_clear_pointer(&export->region, g_free);
    }
    if (!export->url)
        return error_set(
            error, EINVAL,
            "'%s' is not in a mounted bucket; say with --url where in S3 it is or will be", given);
    job->manifests = place_manifests(job);
    job->sql = shelf_at_path(options->sql);
    return true;
}

static char *name_of(const Shelf *export) {
    const char *name = key_name(export->path ? export->path : export->url);
    return g_strndup(name, strlen(name) - 1);
}

static bool convert(const Job *job, GError **error) {
    const Options *options = job->options;
    bool asks_mount = job->export->partition && g_str_equal(options->partition, PARTITION_DEFAULT);
    g_autoptr(Partitioning) of_mount =
        asks_mount ? partitioning_new(job->export->partition, "UTC", NULL) : NULL;
    const Partitioning *partitioning = of_mount ? of_mount : job->sources.partitioning;
    g_autofree char *name = name_of(job->export);
    g_autoptr(Export) export = export_read(job->export, name, partitioning, error);
    if (!export)
        return false;
    g_autoptr(GPtrArray) tasks = tasks_find(export, partitioning, !options->no_verify);
    if (tasks->len == 0)
        return error_set(error, ENOENT, "'%s' has no task: no folder NAME with a NAME.json in it",
                         (char *)options->arguments->pdata[0]);
    g_autoptr(GPtrArray) strays = g_ptr_array_new(), chosen = g_ptr_array_new();
    g_autoptr(GPtrArray) tables = tables_group(tasks, options->schema, strays);
    for (unsigned i = 0; i < tables->len; i++)
        if (!job->wanted || g_regex_match(job->wanted, ((Table *)tables->pdata[i])->title, 0, NULL))
            g_ptr_array_add(chosen, tables->pdata[i]);
    if (chosen->len == 0 && strays->len == 0)
        return error_set(error, ENOENT, "--tables matches none of the %u tables, such as '%s'",
                         tables->len, ((Table *)tables->pdata[0])->title);
    Output output = {
        &job->style,    job->export->url, options->region ? options->region : job->export->region,
        job->manifests, job->sql,         !job->wanted};
    return output_write(&output, chosen, error) &&
           summary_print(chosen, strays, options->json, error);
}

Status command_sct(const Options *options, GError **error) {
    g_auto(Job) job = {0};
    if (!read_job(&job, options, error))
        return STATUS_USAGE;
    return open_shelves(&job, error) && convert(&job, error) ? STATUS_DONE : STATUS_FAILED;
}
