#include "core/log.h"

#include <stdatomic.h>
#include <stdio.h>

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

void log_write(int level, const char *format, ...) {
    if (level > most_verbose)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    /* File names and server messages must not forge lines or drive a terminal. */
    for (char *c = text; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = '?';

    const char *label = level == LOG_ERR ? "error: " : level == LOG_WARNING ? "warning: " : "";
    if (log_file) {
        g_autoptr(GDateTime) now = g_date_time_new_now_utc();
        g_autofree char *stamp = g_date_time_format_iso8601(now);
        fprintf(log_file, "%s %s%s\n", stamp, label, text);
    }
    if (!detached)
        fprintf(stderr, "hourfs: %s%s\n", label, text);
    else if (!log_file)
        syslog(level, "%s%s", label, text);
}
