/* unlink(2). */
#pragma once

#include "fs/resolve.h"

bool remove_name(Fs *fs, const Entry *entry, pid_t pid, GError **error);
/* Removes a stored object that was reached as `path`, if the mount may. With `successor`, the key
 * that it was moved to, it spares itself the tidying that this makes needless. */
bool remove_object(Fs *fs, const char *path, const Object *object, const char *successor,
                   GError **error);
/* Tells remove_name that a process has read a file, so removing it is not just clearing the way. */
void remove_note_reader(Fs *fs, const char *path, pid_t pid);
