/* What /proc tells about a process. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* A file of /proc/PID, or NULL. `length` may be NULL. */
char *process_read(pid_t pid, const char *file, size_t *length);

enum { STAT_STATE = 0, STAT_FLAGS = 6, STAT_START = 19, STAT_EXIT_CODE = 49 };
/* The fields of /proc/PID/stat that follow the name, or NULL. */
GStrv process_stat(pid_t pid);
