#include "fs/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/process.h"

#define PF_SIGNALED 0x400

static uint64_t status_number(const char *status, const char *label, unsigned base) {
    const char *line = strstr(status, label);
    return line ? g_ascii_strtoull(line + strlen(label), NULL, base) : 0;
}

char *caller_name(pid_t pid) {
    char *name = process_read(pid, "comm", NULL);
    return name ? g_strchomp(name) : g_strdup("");
}

bool caller_is_named(pid_t pid, const char *const *names) {
    g_autofree char *name = caller_name(pid);
    return g_strv_contains(names, name);
}

bool caller_is_gone(pid_t pid) {
    g_autofree char *status = process_read(pid, "status", NULL);
    return status ? strstr(status, "\nState:\tZ") != NULL : kill(pid, 0) != 0 && errno == ESRCH;
}

/* Gives what follows the option, or NULL if it is not there. */
static char *find_option(pid_t pid, const char *option, char letter) {
    size_t length = 0, name = strlen(option);
    g_autofree char *words = process_read(pid, "cmdline", &length);
    for (const char *word = words; words && word < words + length; word += strlen(word) + 1) {
        if (g_str_has_prefix(word, option) && (word[name] == '=' || word[name] == '\0'))
            return g_strdup(word + name < words + length ? word + name + 1 : "");
        if (letter && word[0] == '-' && word[1] != '-' && strchr(word, letter))
            return g_strdup("");
    }
    return NULL;
}

bool caller_has_option(pid_t pid, const char *option, char letter) {
    g_autofree char *rest = find_option(pid, option, letter);
    return rest != NULL;
}

char *caller_option_value(pid_t pid, const char *option) {
    return find_option(pid, option, 0);
}

/* A process that closes files during exec holds a lock that /proc/PID/stat and /proc/PID/fd wait
 * for, while it waits for us. Its status is safe to read, and tells the cases apart: an exiting
 * process has no memory left, and one in exec has no program mapped yet. */
static bool is_exiting(const char *status) {
    return !strstr(status, "\nVmExe:");
}

static bool is_in_exec(const char *status) {
    return !is_exiting(status) && status_number(status, "\nVmExe:", 10) == 0;
}

bool caller_was_killed(const Caller *caller) {
    g_autofree char *status = process_read(caller->pid, "status", NULL);
    g_auto(GStrv) fields = status && is_exiting(status) ? process_stat(caller->pid) : NULL;
    if (!fields || !(g_ascii_strtoull(fields[STAT_FLAGS], NULL, 10) & PF_SIGNALED))
        return false;
    /* A normal exit also signals the process's other threads, and one of them may close the files.
     * The exit code tells, to those who may see it. */
    bool sees_exit_code = geteuid() == 0 || geteuid() == caller->uid;
    return !sees_exit_code || (g_ascii_strtoull(fields[STAT_EXIT_CODE], NULL, 10) & 0x7f) != 0;
}

bool caller_is_told_to_stop(pid_t pid) {
    static const int stopping[] = {SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM};
    g_autofree char *status = process_read(pid, "status", NULL);
    if (!status)
        return true;
    uint64_t waiting =
        status_number(status, "\nSigPnd:", 16) | status_number(status, "\nShdPnd:", 16);
    for (size_t i = 0; i < G_N_ELEMENTS(stopping); i++)
        if (waiting & UINT64_C(1) << (stopping[i] - 1))
            return true;
    return false;
}

static bool may_hold(pid_t pid, uint64_t inode) {
    g_autofree char *status = process_read(pid, "status", NULL);
    if (!status || is_exiting(status))
        return false;
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = is_in_exec(status) ? NULL : g_dir_open(folder, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        struct statx info;
        /* DONT_SYNC, so that no filesystem is asked, least of all this one. */
        if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO, &info) == 0 &&
            info.stx_ino == inode)
            return true;
    }
    return !descriptors;
}

bool caller_closes_last(pid_t pid, pid_t opener, uint64_t inode) {
    if (pid <= 0 || may_hold(pid, inode) || (opener != pid && may_hold(opener, inode)))
        return false;
    g_autofree char *file = g_strdup_printf("task/%d/children", pid);
    g_autofree char *children = process_read(pid, file, NULL);
    for (char *next = children; next && g_ascii_isdigit(*next); next += *next == ' ')
        if (may_hold((pid_t)g_ascii_strtoll(next, &next, 10), inode))
            return false;
    return true;
}
