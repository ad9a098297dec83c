#include "core/process.h"

char *process_read(pid_t pid, const char *file, size_t *length) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    char *text = NULL;
    return pid > 0 && g_file_get_contents(path, &text, length, NULL) ? text : NULL;
}

GStrv process_stat(pid_t pid) {
    g_autofree char *stat = process_read(pid, "stat", NULL);
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = name_end && name_end[1] ? g_strsplit(name_end + 2, " ", -1) : NULL;
    return fields && g_strv_length(fields) > STAT_EXIT_CODE ? g_steal_pointer(&fields) : NULL;
}
