/* What /proc tells about the process behind a request. A pid of 0 is a process in another PID
 * namespace, about which nothing is known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    uid_t uid;
    uint64_t owner; /* its table of descriptors; known for writes and flushes, in any namespace */
} Caller;

/* Its program, or an empty string. */
char *caller_name(pid_t pid);
bool caller_is_named(pid_t pid, const char *const *names);
bool caller_is_gone(pid_t pid);
/* Whether it was given this long option or, unless `letter` is 0, this short one. */
bool caller_has_option(pid_t pid, const char *option, char letter);
/* The value that it was given for a long option, or NULL. */
char *caller_option_value(pid_t pid, const char *option);

/* Whether it is closing its files because a signal has killed it. */
bool caller_was_killed(const Caller *caller);
/* Whether a signal that asks it to stop is waiting for its system call to return. */
bool caller_is_told_to_stop(pid_t pid);
/* Whether the descriptor that `pid` is closing is known to be the last for that inode, among its
 * own, its children's and the opener's. Must not be called under a lock that a flush needs. */
bool caller_closes_last(pid_t pid, pid_t opener, uint64_t inode);
