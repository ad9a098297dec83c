/* rename(2). A file that is not stored yet only changes its destination. One that is gets copied,
 * and its old key is removed once the new one is there. */
#pragma once

#include "fs/resolve.h"

/* On success `to` stands for the file under its new name. */
bool rename_entry(Fs *fs, const Entry *from, Entry *to, GError **error);
