/* The process's log: stderr, and a file if one is chosen. Safe from any thread. */
#pragma once

#include <syslog.h>

#include "core/error.h"

void log_show_debug(void);
bool log_to_file(const char *path, GError **error);
/* For a process that gives up its terminal: syslog instead of stderr, unless it has a file. */
void log_detach(void);

/* `level` is LOG_ERR, LOG_WARNING, LOG_INFO or LOG_DEBUG. `path` is the file that the line is
 * about, for `hourfs status`, or NULL. */
void log_about(int level, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A line of a command's output, on stdout. */
void log_output(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* A line that stays below all others on the terminal, or NULL for none. */
void log_set_status(const char *line);

#define log_write(level, ...) log_about(level, NULL, __VA_ARGS__)
#define log_error(...) log_write(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)
