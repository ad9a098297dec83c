#include "tools/ingest/report.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/sync.h"
#include "tools/json.h"
#include "tools/source.h"

#define NAMES_SHOWN 3

typedef struct {
    char *reason;
    unsigned count;
    GString *names;
} Leftovers;

struct Report {
    const Job *job;
    bool only_news;
    double started;
    pthread_mutex_t lock;
    unsigned counts[OUTCOMES], retired;
    uint64_t bytes;
    GArray *leftovers;
};

static void leftovers_clear(void *data) {
    Leftovers *leftovers = data;
    g_free(leftovers->reason);
    g_string_free(leftovers->names, true);
}

Report *report_new(const Job *job, bool only_news) {
    Report *report = g_new(Report, 1);
    *report = (Report){job, only_news, clock_now(), PTHREAD_MUTEX_INITIALIZER,
                       .leftovers = g_array_new(false, false, sizeof(Leftovers))};
    g_array_set_clear_func(report->leftovers, leftovers_clear);
    return report;
}

void report_free(Report *report) {
    g_array_unref(report->leftovers);
    g_free(report);
}

static void count_leftover_locked(Report *report, const Arrival *arrival) {
    GArray *all = report->leftovers;
    unsigned i = 0;
    while (i < all->len && !g_str_equal(g_array_index(all, Leftovers, i).reason, arrival->reason))
        i++;
    if (i == all->len)
        g_array_append_vals(all, &(Leftovers){g_strdup(arrival->reason), 0, g_string_new(NULL)}, 1);
    Leftovers *same = &g_array_index(all, Leftovers, i);
    if (++same->count <= NAMES_SHOWN + 1)
        g_string_append_printf(same->names, "%s%s", same->count > 1 ? ", " : "",
                               same->count > NAMES_SHOWN ? "..." : arrival->path);
}

static bool is_retired(const Job *job, const Arrival *arrival) {
    return arrival->key && !arrival->reason && job->afterwards != AFTER_KEEP &&
           !job->options->dry_run;
}

static void count(Report *report, const Arrival *arrival) {
    LOCKED(&report->lock);
    report->counts[arrival->outcome]++;
    report->retired += is_retired(report->job, arrival);
    report->bytes += arrival->outcome == OUTCOME_LANDED ? arrival->size : 0;
    if (arrival->reason && arrival->outcome != OUTCOME_FAILED)
        count_leftover_locked(report, arrival);
}

static const char *word_for(const Job *job, Outcome outcome) {
    static const char *const words[] = {"landed", "already landed", "left", "failed"};
    return outcome == OUTCOME_LANDED && job->options->dry_run ? "would land" : words[outcome];
}

static char *url_of(Store *store, const char *key) {
    return key ? store->ops->url(store, key) : NULL;
}

static void print_json(const Job *job, const Arrival *arrival) {
    g_autofree char *source = url_of(job->from.store, arrival->path);
    g_autofree char *url = url_of(job->to.transfers.store, arrival->key);
    g_autofree char *checksum =
        arrival->has_crc ? g_strdup_printf("crc32c:%08" PRIx32, arrival->crc) : NULL;
    const char *key = url ? source_key_in_url(url) : NULL;
    g_autoptr(cJSON) line = cJSON_CreateObject();
    json_add_text(line, "source", source);
    json_add_text(line, "key", key);
    json_add_text(line, "url", url);
    json_add_count(line, "bytes", arrival->size);
    json_add_text(line, "checksum", checksum);
    json_add_text(line, "outcome", word_for(job, arrival->outcome));
    json_add_text(line, "moved_to", arrival->moved_to);
    json_add_text(line, "reason", arrival->reason);
    json_print(line);
}

void report_arrival(Report *report, const Arrival *arrival) {
    const Job *job = report->job;
    count(report, arrival);
    if (arrival->outcome == OUTCOME_FAILED)
        log_error("'%s': %s", arrival->path, arrival->reason);
    bool is_news = arrival->outcome == OUTCOME_LANDED || arrival->outcome == OUTCOME_FAILED ||
                   is_retired(job, arrival);
    if (report->only_news && !is_news)
        return;
    g_autofree char *url = url_of(job->to.transfers.store, arrival->key);
    if (job->options->json)
        print_json(job, arrival);
    else if (job->options->dry_run || job->options->verbose)
        log_output("%s: %s: %s", arrival->path, word_for(job, arrival->outcome),
                   arrival->reason ? arrival->reason : url);
}

bool report_close(Report *report, GError **error) {
    const unsigned *counts = report->counts;
    if (report->only_news && counts[OUTCOME_LANDED] + counts[OUTCOME_FAILED] + report->retired == 0)
        return true;
    for (unsigned i = 0; i < report->leftovers->len; i++) {
        const Leftovers *same = &g_array_index(report->leftovers, Leftovers, i);
        log_info("left %u for the next run (%s): %s", same->count, same->reason, same->names->str);
    }
    g_autofree char *bytes = format_bytes(report->bytes);
    log_info("%u %s (%s), %u already landed, %u left, %u failed, in %.1f s", counts[OUTCOME_LANDED],
             word_for(report->job, OUTCOME_LANDED), bytes, counts[OUTCOME_THERE],
             counts[OUTCOME_LEFT], counts[OUTCOME_FAILED], clock_now() - report->started);
    return counts[OUTCOME_FAILED] == 0 || error_set(error, EIO,
                                                    "not every file was ingested; running it again "
                                                    "tries the others, and lands nothing twice");
}
