/* Folders that the store may not know of: just made, or just emptied. Each is forgotten once a file
 * is stored below it, and gets a marker if it stays empty. Safe from any thread. */
#pragma once

#include "fs/state.h"

Folders *folders_new(Fs *fs);
void folders_free(Folders *folders);

bool folders_make(Folders *folders, const char *folder, GError **error);
bool folders_remove(Folders *folders, const char *folder, GError **error);

/* Keeps a folder in being although what may have been its last file is gone. */
void folders_keep(Folders *folders, const char *folder);
void folders_note_stored(Folders *folders, const char *key);

bool folders_has(Folders *folders, const char *folder);
/* Adds the subfolders of `folder` to the set `names`, each with its slash. */
void folders_list(Folders *folders, const char *folder, GHashTable *names);

/* Writes the markers of the empty folders at or below `folder` that are at least this old. */
bool folders_write_markers(Folders *folders, const char *folder, double age, GError **error);
