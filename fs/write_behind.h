/* Stores the files of the journal in the background, many at once. Safe from any thread. */
#pragma once

#include "core/journal.h"
#include "fs/state.h"

/* Opens the journal and takes up what an earlier mount left in it. */
WriteBehind *write_behind_new(Fs *fs, const char *directory, GError **error);
/* What is not stored by now stays in the journal. */
void write_behind_free(WriteBehind *write_behind);
Journal *write_behind_journal(WriteBehind *write_behind);

/* Queues a file whose entry is sealed. `place` tells the two calls below whether to wait for it. */
void write_behind_add(WriteBehind *write_behind, File *file, const Place *place);
/* Fills in what is queued, being stored, or waits for another try. */
void write_behind_measure(WriteBehind *write_behind, Backlog *backlog);
/* Waits for the files below `folder` that are queued now. Fails if any of them is not stored. */
bool write_behind_sync(WriteBehind *write_behind, const char *folder, GError **error);
/* Waits for the landings in `dataset` that are queued now, whose keys are not known before. Fails
 * only if the wait is interrupted. */
bool write_behind_await_landings(WriteBehind *write_behind, const char *dataset, GError **error);
