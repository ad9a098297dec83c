/* Changes to names and attributes. One whose reply was lost in a cut has its effect once. */
#pragma once

#include "sftp/state.h"

Object *sftp_make_folder(Store *base, const char *folder, uint32_t mode, GError **error);
Object *sftp_make_link(Store *base, const char *path, const char *target, GError **error);
char *sftp_read_link(Store *base, const char *path, GError **error);
bool sftp_remove(Store *base, const char *key, const char *version, GError **error);
bool sftp_rename(Store *base, const char *from, const char *to, bool replaces, GError **error);
Object *sftp_alter(Store *base, const Object *subject, const Alteration *change, GError **error);

/* `mtime` stands in for a time that is not to change, as SFTP sets both or none. */
Attributes attributes_of_alteration(const Alteration *change, int64_t mtime);
