/* Threads that take jobs in the order given. They are started as needed and end when idle. Safe
 * from any thread; a job must not wait for a later job of the same workers. */
#pragma once

#include <glib.h>

typedef struct Workers Workers;

Workers *workers_new(const char *name, unsigned most_threads);
/* Waits for all jobs, also those that they add. */
void workers_free(Workers *workers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workers, workers_free)

void workers_add(Workers *workers, void (*run)(void *data), void *data);
