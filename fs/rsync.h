/* Knows rsync's temporary files, so that each can go straight to its final key. */
#pragma once

#include "core/delivery.h"
#include "fs/state.h"

/* Whether this creation, with these open flags, is of one. */
bool rsync_creates_temporary(pid_t pid, const char *name, int flags);
void rsync_note_lookup(Fs *fs, const char *path);
/* Sets `guess` if the temporary name fits exactly one name that was looked up lately. */
void rsync_guess_place(Fs *fs, const Place *temporary, Place *guess);
/* Whether a rename only puts the file aside, for --delay-updates or --partial-dir. */
bool rsync_puts_aside(pid_t pid, const char *from, const char *to);
/* Whether it is an rsync that removes a name only to copy a file over from its --temp-dir. */
bool rsync_clears_the_way(pid_t pid);
/* Whether the file that it renames is one that --partial keeps from a broken transfer. */
bool rsync_keeps_partial(pid_t pid, int64_t mtime);
/* Drops the temporary files of rsyncs that are gone. */
void rsync_sweep(Fs *fs);
