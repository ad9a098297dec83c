/* Which objects the mount may remove or rename without --allow-delete: those that it stored itself
 * in the last hour, under the path that they were written as. */
#pragma once

#include "fs/state.h"

#define OWNERSHIP_SECONDS 3600

void ownership_claim(Fs *fs, const char *path, const Object *object);
bool ownership_check(Fs *fs, const char *path, const Object *object, GError **error);
/* The same for a folder, which has no version. */
void ownership_claim_folder(Fs *fs, const char *folder);
bool ownership_check_folder(Fs *fs, const char *folder, GError **error);

/* As lake_set_mtime, which in a local store makes a new version; that stays ours if the old was. */
bool ownership_set_mtime(Fs *fs, const char *path, Object **object, int64_t mtime, GError **error);
