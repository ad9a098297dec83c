/* A progress bar with rate and time left, on stderr if that is a terminal. Safe from any thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Progress Progress;

/* `things` names what is counted. With no `bytes` to move, the count alone makes the bar. */
Progress *progress_start(const char *things, uint64_t count, uint64_t bytes);
void progress_expect(Progress *progress, uint64_t more_things);
void progress_add(Progress *progress, uint64_t count, uint64_t bytes);
/* Takes the bar off the screen. */
void progress_end(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_end)

/* Such as 1.5 MiB. */
char *format_bytes(uint64_t bytes);
