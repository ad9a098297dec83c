#include "tools/status/survey.h"

#include <unistd.h>

#include "core/meter.h"
#include "core/sync.h"
#include "core/troubles.h"
#include "tools/json.h"

static void add_time(cJSON *object, int64_t time) {
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(time / NANOS_PER_SECOND);
    g_autofree char *text = g_date_time_format_iso8601(moment);
    json_add_text(object, "time", text);
}

static cJSON *append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static uint64_t resident_bytes(void) {
    g_autofree char *sizes = NULL;
    const char *second =
        g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;
    return second ? g_ascii_strtoull(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

static void add_memory(cJSON *status, Budget *budget) {
    json_add_count(status, "resident_bytes", resident_bytes());
    json_add_count(status, "buffer_bytes", budget_size(budget) - budget_available(budget));
    json_add_count(status, "buffer_limit_bytes", budget_size(budget));
    json_add_count(status, "temporary_file_bytes", budget_spilled(budget));
}

static void add_traffic(cJSON *source, Traffic *traffic) {
    json_add_count(source, "requests", traffic->requests);
    json_add_count(source, "retries", traffic->retries);
    json_add_count(source, "sent_bytes", traffic->bytes_sent);
    json_add_count(source, "received_bytes", traffic->bytes_received);
    LastRetry last = traffic_last_retry(traffic);
    cJSON *retry = last.time ? cJSON_CreateObject() : cJSON_CreateNull();
    cJSON_AddItemToObject(source, "last_retry", retry);
    if (!last.time)
        return;
    add_time(retry, last.time);
    json_add_text(retry, "cause", last.cause);
}

static void describe_transfer(cJSON *transfer, const MeterReading *reading) {
    g_autofree char *url = reading->store->ops->url(reading->store, reading->key);
    json_add_text(transfer, "url", url);
    json_add_text(transfer, "direction", reading->is_upload ? "upload" : "download");
    json_add_count(transfer, "done_bytes", reading->done);
    json_add_count(transfer, "size_bytes", reading->size);
    cJSON_AddBoolToObject(transfer, "size_is_final", reading->size_is_final);
    json_add_count(transfer, "bytes_per_second", (uint64_t)reading->bytes_per_second);
    cJSON_AddNumberToObject(transfer, "seconds", (double)(uint64_t)(reading->seconds * 10) / 10);
}

static void describe_source(cJSON *object, const Source *source, Backlog backlog,
                            const GArray *readings) {
    json_add_text(object, "name", source->name);
    json_add_text(object, "url", source->url);
    add_traffic(object, source->store->traffic ? source->store->traffic : &(Traffic){0});
    json_add_count(object, "queued_files", backlog.queued_files);
    json_add_count(object, "queued_bytes", backlog.queued_bytes);
    json_add_count(object, "unstored_files", backlog.unstored_files);
    cJSON *transfers = cJSON_AddArrayToObject(object, "transfers");
    for (unsigned i = 0; i < readings->len; i++)
        if (g_array_index(readings, MeterReading, i).store == source->store)
            describe_transfer(append_object(transfers), &g_array_index(readings, MeterReading, i));
}

static void add_trouble(void *troubles, const Trouble *trouble) {
    cJSON *object = append_object(troubles);
    add_time(object, trouble->time);
    json_add_text(object, "level", trouble->is_error ? "error" : "warning");
    json_add_text(object, "path", trouble->path);
    json_add_text(object, "message", trouble->message);
    json_add_count(object, "repeats", trouble->repeats);
}

char *survey_describe(void *data) {
    const Survey *survey = data;
    g_autoptr(cJSON) status = cJSON_CreateObject();
    json_add_text(status, "mountpoint", survey->mountpoint);
    json_add_text(status, "version", HOURFS_VERSION);
    json_add_count(status, "pid", (uint64_t)getpid());
    json_add_count(status, "uptime_seconds", (uint64_t)(clock_now() - survey->began));
    add_memory(status, survey->sources->budget);

    g_autoptr(GArray) readings = meters_read();
    cJSON *sources = cJSON_AddArrayToObject(status, "sources");
    for (unsigned i = 0; i < survey->sources->list->len; i++)
        describe_source(append_object(sources), survey->sources->list->pdata[i],
                        session_backlog(survey->session, i), readings);
    TroubleCounts counts =
        troubles_visit(add_trouble, cJSON_AddArrayToObject(status, "last_errors"));
    json_add_count(status, "errors", counts.errors);
    json_add_count(status, "warnings", counts.warnings);
    return cJSON_PrintUnformatted(status);
}
