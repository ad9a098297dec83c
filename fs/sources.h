/* The life of each source in a mount, and what concerns them all. */
#pragma once

#include "fs/state.h"

Fs *fs_new(Session *session, const char *name, Lake *lake);
/* Takes up its journal, if it has one. */
bool fs_start(Fs *fs, GError **error);
/* Waits until the store has all that was acknowledged at or below `folder`. */
bool fs_sync(Fs *fs, const char *folder, GError **error);
/* Stores what was acknowledged, and aborts what was not. */
void fs_drain(Fs *fs);
void fs_free(Fs *fs);

/* Logs a line about a path of this source. */
void fs_log(const Fs *fs, int level, const char *path, const char *message);
/* As seen from the top of the mount. */
char *fs_full_path(const Fs *fs, const char *path);

/* The source with this name in a bridge, or NULL. */
Fs *session_find(const Session *session, const char *name);
bool session_is_writing(const Session *session);
/* As unstored_report. */
char *session_report(const Session *session);
