/* The status in Prometheus's text format. */
#include <inttypes.h>

#include "core/log.h"
#include "tools/status/show.h"

typedef enum { OF_MOUNT, OF_SOURCE, OF_TRANSFERS } Scope;

typedef struct {
    const char *name, *field;
    Scope scope;
    const char *help;
} Metric;

/* A name that ends in _total is a counter. */
static const Metric metrics[] = {
    {"uptime_seconds", "uptime_seconds", OF_MOUNT, "Time since it was mounted."},
    {"resident_bytes", "resident_bytes", OF_MOUNT, "Memory of the daemon."},
    {"buffer_bytes", "buffer_bytes", OF_MOUNT, "Memory that holds file contents."},
    {"buffer_limit_bytes", "buffer_limit_bytes", OF_MOUNT, "The most that may."},
    {"temporary_file_bytes", "temporary_file_bytes", OF_MOUNT, "Contents that went to TMPDIR."},
    {"errors_total", "errors", OF_MOUNT, "Errors logged."},
    {"warnings_total", "warnings", OF_MOUNT, "Warnings logged."},
    {"requests_total", "requests", OF_SOURCE, "Requests to the server, with retries."},
    {"retries_total", "retries", OF_SOURCE, "Times that failed work was tried again."},
    {"sent_bytes_total", "sent_bytes", OF_SOURCE, "Bytes sent to the server."},
    {"received_bytes_total", "received_bytes", OF_SOURCE, "Bytes received from it."},
    {"queued_files", "queued_files", OF_SOURCE, "Files in the write-behind journal."},
    {"queued_bytes", "queued_bytes", OF_SOURCE, "Their size."},
    {"unstored_files", "unstored_files", OF_SOURCE,
     "Files that failed and were not written since."},
    {"transfers", NULL, OF_TRANSFERS, "Transfers under way."},
    {"transfer_bytes_per_second", "bytes_per_second", OF_TRANSFERS, "The sum of their rates."},
};

static void add_label(GString *labels, const char *name, const char *value) {
    g_autoptr(GString) quoted = g_string_new(value);
    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "\"", "\\\"", 0);
    g_string_replace(quoted, "\n", "\\n", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, quoted->str);
}

static uint64_t sum_transfers(const cJSON *source, const char *direction, const char *field) {
    uint64_t sum = 0;
    FOR_EACH_IN (transfer, source, "transfers")
        if (g_str_equal(text_in(transfer, "direction"), direction))
            sum += field ? count_in(transfer, field) : 1;
    return sum;
}

/* `source` and `direction` are NULL where the metric has none. */
static void show_sample(const Metric *metric, const cJSON *status, const cJSON *source,
                        const char *direction) {
    g_autoptr(GString) labels = g_string_new(NULL);
    add_label(labels, "mountpoint", text_in(status, "mountpoint"));
    if (source)
        add_label(labels, "source", text_in(source, *text_in(source, "name") ? "name" : "url"));
    if (direction)
        add_label(labels, "direction", direction);
    log_output("hourfs_%s{%s} %" PRIu64, metric->name, labels->str,
               direction ? sum_transfers(source, direction, metric->field)
                         : count_in(source ? source : status, metric->field));
}

void show_as_metrics(const cJSON *status) {
    for (const Metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics); metric++) {
        log_output("# HELP hourfs_%s %s", metric->name, metric->help);
        log_output("# TYPE hourfs_%s %s", metric->name,
                   g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
        if (metric->scope == OF_MOUNT) {
            show_sample(metric, status, NULL, NULL);
            continue;
        }
        FOR_EACH_IN (source, status, "sources") {
            show_sample(metric, status, source, metric->scope == OF_SOURCE ? NULL : "upload");
            if (metric->scope == OF_TRANSFERS)
                show_sample(metric, status, source, "download");
        }
    }
}
