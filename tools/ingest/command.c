#include <math.h>

#include "core/log.h"
#include "core/sync.h"
#include "tools/commands.h"
#include "tools/ingest/pass.h"
#include "tools/source.h"
#include "tools/stop.h"

#define DEFAULT_SETTLE_SECONDS 30.0
#define MOST_SHARDS 10000

static void job_clear(Job *job) {
    g_free(job->processed);
    g_clear_pointer(&job->match, g_regex_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool read_shard(Job *job, const char *text, GError **error) {
    g_auto(GStrv) numbers = g_strsplit(text, "/", -1);
    guint64 shard = 0, shards = 0;
    if (g_strv_length(numbers) != 2 ||
        !g_ascii_string_to_unsigned(numbers[1], 10, 1, MOST_SHARDS, &shards, NULL) ||
        !g_ascii_string_to_unsigned(numbers[0], 10, 0, shards - 1, &shard, NULL))
        return error_set(error, EINVAL,
                         "--shard takes I/N, such as 0/4 to 3/4 for four workers, not '%s'", text);
    job->shard = (unsigned)shard;
    job->shards = (unsigned)shards;
    return true;
}

static char *processed_folder(const char *given) {
    while (g_str_has_prefix(given, "./"))
        given += 2;
    return g_build_filename(*given ? given : ".", "/", NULL);
}

static bool read_job(Job *job, const Options *options, GError **error) {
    *job =
        (Job){.options = options,
              .afterwards = options->keep     ? AFTER_KEEP
                            : options->delete ? AFTER_DELETE
                                              : AFTER_MOVE,
              .processed = processed_folder(options->processed ? options->processed : "processed"),
              .settle = options->settle == UNSET ? DEFAULT_SETTLE_SECONDS
                                                 : (double)options->settle / 1000};
    if (options->keep + options->delete + (options->processed != NULL) > 1)
        return error_set(error, EINVAL, "--processed, --delete and --keep exclude each other");
    if (strstr(job->processed, "://"))
        return error_set(error, EINVAL,
                         "--processed takes a folder on the source's server, not a URL");
    if (options->delete &&!options->marker && options->settle == UNSET)
        return error_set(error, EINVAL,
                         "--delete needs --marker or --settle, since a file that is deleted while "
                         "its upload merely pauses is lost");
    if (options->dry_run && options->interval != UNSET)
        return error_set(error, EINVAL, "--dry-run and --interval exclude each other");
    return read_shard(job, options->shard, error) &&
           options_pattern("--match", options->match, &job->match, error);
}

static bool add_places(Sources *sources, const Options *options, GError **error) {
    const Source *from = sources_add_place(sources, options->arguments->pdata[0], error);
    const Source *to =
        from ? sources_add_place(sources, options->arguments->pdata[1], error) : NULL;
    if (!to)
        return false;
    if (from->kind == SOURCE_S3)
        return error_set(error, EINVAL, "the source must be sftp:// or a local folder");
    if (to->kind == SOURCE_SFTP || g_str_has_suffix(to->url, "://"))
        return error_set(error, EINVAL,
                         "the destination must be s3://BUCKET[/PREFIX] or a local folder");
    return sources_prepare(sources, options, error);
}

static bool take_stores(Job *job, const Source *from, const Source *to, GError **error) {
    job->from = from->lake->config.transfers;
    job->to = to->lake->config;
    /* Under the lease, nobody else lands these files. */
    job->to.lifetime = (Lifetime){INFINITY};
    if (from->kind != SOURCE_LOCAL || to->kind != SOURCE_LOCAL)
        return true;
    g_autofree char *source = from->store->ops->real_path(from->store, "", NULL);
    g_autofree char *destination = to->store->ops->real_path(to->store, "", NULL);
    return !source || !destination || !key_covers(source, destination) ||
           error_set(error, EINVAL, "the destination must lie outside the source");
}

static void serve(const Job *job, Memory *memory) {
    double began;
    do {
        began = clock_now();
        g_autoptr(GError) failure = NULL;
        if (!pass_run(job, memory, &failure) && !stop_is_asked())
            log_error("%s", failure->message);
        budget_trim(job->from.budget);
    } while (stop_or_sleep_until(began + (double)job->options->interval / 1000));
}

Status command_ingest(const Options *options, GError **error) {
    g_auto(Job) job = {0};
    g_auto(Sources) sources = {0};
    if (!read_job(&job, options, error) || !add_places(&sources, options, error))
        return STATUS_USAGE;
    if (!sources_connect(&sources, error) ||
        !take_stores(&job, sources.list->pdata[0], sources.list->pdata[1], error))
        return STATUS_FAILED;
    stop_on_signals();
    g_autoptr(Memory) memory = memory_new();
    if (options->interval == UNSET)
        return pass_run(&job, memory, error) ? STATUS_DONE : STATUS_FAILED;
    serve(&job, memory);
    return STATUS_DONE;
}
