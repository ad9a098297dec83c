#include "core/log.h"
#include "core/sync.h"
#include "tools/commands.h"
#include "tools/source.h"
#include "tools/stop.h"
#include "tools/watch/poll.h"

#define DEFAULT_INTERVAL_SECONDS 120.0
#define DEFAULT_SETTLE_SECONDS 2.0

typedef struct {
    Watch watch;
    const Options *options;
    char *transform, *temp_folder;
    Sources sources;
} Job;

static void job_clear(Job *job) {
    Watch *watch = &job->watch;
    g_clear_pointer(&watch->sink, sink_free);
    g_clear_pointer(&watch->state, state_close);
    g_clear_pointer(&watch->decoder.duck, duck_free);
    g_clear_pointer(&watch->match, g_regex_unref);
    g_clear_pointer(&watch->bad, g_hash_table_unref);
    g_strfreev(watch->decoder.style.primary_key);
    g_free(job->transform);
    g_free(job->temp_folder);
    sources_clear(&job->sources);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool is_postgres(const char *sink) {
    return g_str_has_prefix(sink, "postgresql://") || g_str_has_prefix(sink, "postgres://");
}

static const char *after(const char *sink, const char *kind) {
    return g_str_has_prefix(sink, kind) && sink[strlen(kind)] ? sink + strlen(kind) : NULL;
}

static const char *file_of(const char *sink) {
    return after(sink, "file://") ? after(sink, "file://") : after(sink, "file:");
}

static bool read_csv_options(Decoder *decoder, const Options *options, GError **error) {
    const char *delimiter = options->delimiter ? options->delimiter : "";
    if (g_str_equal(delimiter, "\\t") || g_ascii_strcasecmp(delimiter, "tab") == 0)
        delimiter = "\t";
    if (*delimiter &&
        (delimiter[1] || strchr("\"\r\n", *delimiter) || (unsigned char)*delimiter >= 0x80))
        return error_set(error, EINVAL,
                         "--delimiter takes one ASCII character other than a quote, or 'tab'");
    decoder->csv =
        (CsvOptions){.delimiter = *delimiter,
                     .has_header = !options->no_header,
                     .knows_start = options->skip_lines != UNSET,
                     .skip_lines = options->skip_lines != UNSET ? options->skip_lines : 0,
                     .pads_rows = options->pad_rows};
    decoder->encoding = options->encoding;
    return !options->encoding || encoding_is_known(options->encoding) ||
           error_set(error, EINVAL, "the encoding '%s' is unknown; 'iconv -l' lists them",
                     options->encoding);
}

static bool read_record_options(Decoder *decoder, const Options *options, GError **error) {
    const char *attribute = decoder->style.attribute = options->file_name_attribute;
    if (!g_utf8_validate(attribute, -1, NULL) || g_str_equal(attribute, OP_ATTRIBUTE))
        return error_set(error, EINVAL,
                         "--file-name-attribute must be UTF-8, and not " OP_ATTRIBUTE);
    GStrv key = decoder->style.primary_key =
        options->primary_key ? g_strsplit(options->primary_key, ",", -1) : NULL;
    for (char **name = key; name && *name; name++)
        if (!*g_strstrip(*name))
            return error_set(error, EINVAL, "--primary-key takes names with commas between them");
    const char *format = options->format;
    decoder->format = !format                                  ? FORMAT_BY_NAME
                      : g_ascii_strcasecmp(format, "csv") == 0 ? FORMAT_CSV
                                                               : FORMAT_PARQUET;
    return decoder->format != FORMAT_PARQUET || g_ascii_strcasecmp(format, "parquet") == 0 ||
           error_set(error, EINVAL, "--format takes csv or parquet, not '%s'", format);
}

static bool read_job(Job *job, const Options *options, GError **error) {
    const char *sink = options->sink;
    job->options = options;
    job->watch.settle =
        options->settle == UNSET ? DEFAULT_SETTLE_SECONDS : (double)options->settle / 1000;
    if (!g_str_equal(sink, "-") && !file_of(sink) && !after(sink, "exec:") && !is_postgres(sink))
        return error_set(error, EINVAL,
                         "--sink takes -, file:PATH, exec:COMMAND or postgresql://...");
    if (is_postgres(sink) != (options->table != NULL))
        return error_set(error, EINVAL, "--table and a postgresql:// sink need each other");
    if (options->once && options->interval != UNSET)
        return error_set(error, EINVAL, "--once and --interval exclude each other");
    job->watch.decoder.transform = job->transform =
        options->transform ? g_strchomp(g_strdup(options->transform)) : NULL;
    if (job->transform && g_str_has_suffix(job->transform, ";"))
        job->transform[strlen(job->transform) - 1] = '\0';
    return read_csv_options(&job->watch.decoder, options, error) &&
           read_record_options(&job->watch.decoder, options, error) &&
           options_pattern("--match", options->match, &job->watch.match, error) &&
           sources_add_place(&job->sources, options->arguments->pdata[0], error) &&
           sources_prepare(&job->sources, options, error);
}

static bool check_duck(const Decoder *decoder, GError **error) {
    g_auto(DuckSession) session = {0};
    if (!decoder->transform && decoder->format != FORMAT_PARQUET)
        return true;
    g_autofree char *wrapped =
        decoder->transform ? g_strdup_printf("FROM (\n%s\n)", decoder->transform) : NULL;
    return duck_session_open(&session, decoder->duck, error) &&
           (!wrapped ||
            (duck_check_syntax(&session, decoder->transform, error) &&
             duck_check_syntax(&session, wrapped, error)) ||
            error_prefix(error, "--transform takes one SELECT from records: "));
}

/* One for each source and sink, since each sink needs every file. The standard output may lead
 * anywhere, so there the transform tells uses apart. */
static char *default_state(const Options *options, const char *source, const char *key) {
    g_autofree char *sink = file_of(options->sink)
                                ? g_canonicalize_filename(file_of(options->sink), NULL)
                                : g_strdup(options->sink);
    const char *detail = g_str_equal(sink, "-") ? options->transform : options->table;
    g_autofree char *use = g_strjoin("\n", source, key, sink, detail, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, use, -1);
    return g_strdup_printf("%s/hourfs/watch/%.24s.sqlite", g_get_user_state_dir(), hash);
}

static bool open_state(Job *job, const Store *store, GError **error) {
    GStrv names = job->watch.decoder.style.primary_key;
    g_autofree char *key = names ? g_strjoinv(",", names) : g_strdup("");
    g_autofree char *path = job->options->state ? g_strdup(job->options->state)
                                                : default_state(job->options, store->identity, key);
    job->watch.state = state_open(path, store->identity, key, error);
    if (job->watch.state && !job->options->state)
        log_info("what was sent is recorded in %s", path);
    return job->watch.state != NULL;
}

static bool set_up(Job *job, GError **error) {
    const Options *options = job->options;
    Watch *watch = &job->watch;
    Decoder *decoder = &watch->decoder;
    decoder->temp_folder = job->temp_folder = source_temp_folder();
    decoder->duck = duck_new(options->memory, job->temp_folder);
    if (!check_duck(decoder, error) || !sources_connect(&job->sources, error))
        return false;
    const Source *source = job->sources.list->pdata[0];
    decoder->transfers = source->lake->config.transfers;
    decoder->style.budget = job->sources.budget;
    /* A local read waits for nothing, so reading far ahead only takes memory. */
    if (source->kind == SOURCE_LOCAL)
        decoder->transfers.concurrency =
            MIN(decoder->transfers.concurrency, g_get_num_processors());
    if (!open_state(job, source->store, error))
        return false;
    watch->sink = is_postgres(options->sink)
                      ? postgres_sink_new(options->sink, options->table, error)
                  : after(options->sink, "exec:") ? exec_sink_new(after(options->sink, "exec:"))
                                                  : file_sink_new(file_of(options->sink), error);
    decoder->style.encoding = watch->sink ? watch->sink->encoding : AS_JSON;
    watch->bad = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return watch->sink != NULL;
}

static bool serve(const Job *job, GError **error) {
    double began, interval = job->options->interval == UNSET
                                 ? DEFAULT_INTERVAL_SECONDS
                                 : (double)job->options->interval / 1000;
    do {
        began = clock_now();
        g_autoptr(GError) failure = NULL;
        poll_run(&job->watch, &failure);
        if (error_code(failure) == EPIPE)
            return error_copy(error, failure);
        if (failure && error_code(failure) != EINTR)
            log_error("%s", failure->message);
        budget_trim(job->sources.budget);
    } while (stop_or_sleep_until(began + interval));
    return true;
}

Status command_watch(const Options *options, GError **error) {
    g_auto(Job) job = {0};
    if (!read_job(&job, options, error))
        return STATUS_USAGE;
    if (!set_up(&job, error))
        return STATUS_FAILED;
    stop_on_signals();
    return (options->once ? poll_run(&job.watch, error) : serve(&job, error)) ? STATUS_DONE
                                                                              : STATUS_FAILED;
}
