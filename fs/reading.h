/* Opens a stored file for reading, and follows one that grows on its server. */
#pragma once

#include "fs/handle.h"

/* Gives the handle its reader, and decides whether the page cache serves it. */
bool reading_begin(Handle *handle, const Entry *entry, GError **error);
bool reading_view(Handle *handle, uint64_t offset, size_t length, View *view, GError **error);
/* Brings the size of an open file up to date, about once a second. */
void reading_refresh(Fs *fs, NodeId node);
