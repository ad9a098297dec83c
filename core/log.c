#include "core/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/sync.h"
#include "core/troubles.h"

#define CLEAR_LINE "\r\033[K"

static pthread_mutex_t terminal = PTHREAD_MUTEX_INITIALIZER;
static char *status;
static int most_verbose = LOG_INFO;
static FILE *log_file;
static atomic_bool detached;

void log_show_debug(void) {
    most_verbose = LOG_DEBUG;
}

bool log_to_file(const char *path, GError **error) {
    log_file = fopen(path, "ae");
    if (!log_file)
        return error_from_errno(error, "cannot open the log file '%s'", path);
    setvbuf(log_file, NULL, _IOLBF, 0);
    return true;
}

void log_detach(void) {
    openlog("hourfs", LOG_PID, LOG_DAEMON);
    detached = true;
}

/* File names and server messages must not forge lines or drive a terminal. */
static char *format_line(const char *format, va_list args) G_GNUC_PRINTF(1, 0);

static char *format_line(const char *format, va_list args) {
    char *text = g_strdup_vprintf(format, args);
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    return text;
}

static void print_above_status(FILE *out, const char *lead, const char *label, const char *text) {
    LOCKED(&terminal);
    if (status)
        fputs(CLEAR_LINE, stderr);
    fprintf(out, "%s%s%s\n", lead, label, text);
    fflush(out);
    if (status)
        fputs(status, stderr);
}

void log_set_status(const char *line) {
    LOCKED(&terminal);
    g_free(status);
    status = g_strdup(line);
    fprintf(stderr, CLEAR_LINE "%s", line ? line : "");
}

void log_output(const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = format_line(format, args);
    va_end(args);
    print_above_status(stdout, "", "", text);
}

/* systemd's journal reads a line's level from its start. */
static bool stderr_is_journal(void) {
    struct stat info;
    g_autofree char *stream =
        fstat(STDERR_FILENO, &info) == 0
            ? g_strdup_printf("%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino)
            : NULL;
    return stream && g_strcmp0(g_getenv("JOURNAL_STREAM"), stream) == 0;
}

void log_about(int level, const char *path, const char *format, ...) {
    static const char *const labels[] = {[LOG_ERR] = "error: ",
                                         [LOG_WARNING] = "warning: ",
                                         [LOG_INFO] = "",
                                         [LOG_DEBUG] = "debug: "};
    if (level > most_verbose)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = format_line(format, args);
    va_end(args);

    if (level <= LOG_WARNING)
        troubles_add(level == LOG_ERR, path, text);
    if (log_file) {
        g_autoptr(GDateTime) now = g_date_time_new_now_utc();
        g_autofree char *stamp = g_date_time_format_iso8601(now);
        fprintf(log_file, "%s %s%s\n", stamp, labels[level], text);
    }
    const char priority[] = {'<', (char)('0' + level), '>', '\0'};
    if (!detached)
        print_above_status(stderr, stderr_is_journal() ? priority : "hourfs: ", labels[level],
                           text);
    else if (!log_file)
        syslog(level, "%s%s", labels[level], text);
}
