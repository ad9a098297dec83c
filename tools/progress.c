#include "tools/progress.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/log.h"
#include "core/sync.h"
#include "core/ticker.h"

#define FRAME_SECONDS 0.2
#define BAR_WIDTH 20
/* What handling one thing counts as, in bytes. */
#define THING_WEIGHT 131072.0

struct Progress {
    const char *things;
    _Atomic uint64_t count, bytes, count_done, bytes_done;
    double started;
    Ticker *painter; /* NULL unless it is shown */
};

char *format_bytes(uint64_t bytes) {
    return g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
}

static void paint(void *data, unsigned frame) {
    const Progress *progress = data;
    double count = (double)progress->count_done, bytes = (double)progress->bytes_done;
    double whole = (double)progress->count * THING_WEIGHT + (double)progress->bytes;
    double share = MIN((count * THING_WEIGHT + bytes) / MAX(whole, 1), 1);
    double seconds = MAX(clock_now() - progress->started, FRAME_SECONDS);
    g_autoptr(GString) line = g_string_new("[");
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(line, i < share * BAR_WIDTH ? '#' : ' ');
    g_string_append_printf(line, "] %.0f/%" PRIu64 " %s, ", count, (uint64_t)progress->count,
                           progress->things);
    if (progress->bytes > 0)
        g_string_append_printf(line, "%.1f MB/s", bytes / seconds / 1e6);
    else
        g_string_append_printf(line, "%.0f/s", count / seconds);
    unsigned left = share > 0 ? (unsigned)MIN(seconds / share - seconds, 1e8) : 0;
    if (share > 0)
        g_string_append_printf(line, ", %u:%02u left", left / 60, left % 60);
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1)
        g_string_truncate(line, window.ws_col - 1U);
    log_set_status(line->str);
}

Progress *progress_start(const char *things, uint64_t count, uint64_t bytes) {
    Progress *progress = g_new(Progress, 1);
    *progress = (Progress){things, count, bytes, .started = clock_now()};
    if (isatty(STDERR_FILENO))
        progress->painter = ticker_start("progress", FRAME_SECONDS, paint, progress);
    return progress;
}

void progress_expect(Progress *progress, uint64_t more_things) {
    progress->count += more_things;
}

void progress_add(Progress *progress, uint64_t count, uint64_t bytes) {
    progress->count_done += count;
    progress->bytes_done += bytes;
}

void progress_end(Progress *progress) {
    if (progress->painter) {
        ticker_stop(progress->painter);
        /* For whatever records the terminal. */
        paint(progress, 0);
        log_set_status(NULL);
    }
    g_free(progress);
}
