/* The status for people. */
#include <inttypes.h>

#include "core/log.h"
#include "tools/progress.h"
#include "tools/status/show.h"

static char *bytes_in(const cJSON *object, const char *name) {
    return format_bytes(count_in(object, name));
}

static void show_daemon(const cJSON *status) {
    uint64_t up = count_in(status, "uptime_seconds");
    log_output("%s: hourfs %s, process %" PRIu64 ", up %" PRIu64 ":%02u:%02u",
               text_in(status, "mountpoint"), text_in(status, "version"), count_in(status, "pid"),
               up / 3600, (unsigned)(up / 60 % 60), (unsigned)(up % 60));
    g_autofree char *resident = bytes_in(status, "resident_bytes");
    g_autofree char *used = bytes_in(status, "buffer_bytes");
    g_autofree char *limit = bytes_in(status, "buffer_limit_bytes");
    g_autofree char *spilled = bytes_in(status, "temporary_file_bytes");
    log_output("  memory    %s; buffers %s of %s; temporary files %s", resident, used, limit,
               spilled);
}

static void show_transfer(const cJSON *transfer) {
    g_autofree char *done = bytes_in(transfer, "done_bytes");
    g_autofree char *size = bytes_in(transfer, "size_bytes");
    g_autofree char *rate = bytes_in(transfer, "bytes_per_second");
    uint64_t whole = count_in(transfer, "size_bytes");
    g_autofree char *share =
        cJSON_IsTrue(cJSON_GetObjectItem(transfer, "size_is_final"))
            ? g_strdup_printf("(%" PRIu64 "%%)",
                              count_in(transfer, "done_bytes") * 100 / MAX(whole, 1))
            : g_strdup("so far");
    log_output("  %-9s %s: %s of %s %s, %s/s", text_in(transfer, "direction"),
               text_in(transfer, "url"), done, size, share, rate);
}

static void show_source(const cJSON *source) {
    const char *name = text_in(source, "name");
    log_output("%s", "");
    log_output("%s%s%s", name, *name ? "=" : "", text_in(source, "url"));
    g_autofree char *sent = bytes_in(source, "sent_bytes");
    g_autofree char *received = bytes_in(source, "received_bytes");
    log_output("  requests  %" PRIu64 ", with %" PRIu64 " retries; %s sent, %s received",
               count_in(source, "requests"), count_in(source, "retries"), sent, received);
    const cJSON *retry = cJSON_GetObjectItem(source, "last_retry");
    if (cJSON_IsObject(retry))
        log_output("  retried   %s %s", text_in(retry, "time"), text_in(retry, "cause"));
    g_autofree char *queued = bytes_in(source, "queued_bytes");
    log_output("  writes    %" PRIu64 " queued (%s), %" PRIu64 " not stored",
               count_in(source, "queued_files"), queued, count_in(source, "unstored_files"));
    FOR_EACH_IN (transfer, source, "transfers")
        show_transfer(transfer);
}

static void show_trouble(const cJSON *trouble) {
    uint64_t repeats = count_in(trouble, "repeats");
    g_autofree char *times = g_strdup_printf(" (%" PRIu64 " times)", repeats);
    log_output("  %s %s: %s%s", text_in(trouble, "time"), text_in(trouble, "level"),
               text_in(trouble, "message"), repeats > 1 ? times : "");
}

void show_as_text(const cJSON *status) {
    show_daemon(status);
    FOR_EACH_IN (source, status, "sources")
        show_source(source);
    log_output("%s", "");
    log_output("errors: %" PRIu64 ", warnings: %" PRIu64, count_in(status, "errors"),
               count_in(status, "warnings"));
    FOR_EACH_IN (trouble, status, "last_errors")
        show_trouble(trouble);
}
