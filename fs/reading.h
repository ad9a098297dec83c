/* Opens a stored file for reading, and follows one that grows on its server. */
#pragma once

#include "fs/handle.h"

/* Gives the handle its reader, and decides whether the page cache serves it. */
bool reading_begin(Handle *handle, const Entry *entry, GError **error);
/* Gives a handle that reads an edit its reader, if that is closed by now. */
bool reading_take_over(Handle *handle, GError **error);
bool reading_view(Handle *handle, uint64_t offset, size_t length, View *view, GError **error);
/* Brings the size of an open file up to date, about once a second. */
void reading_refresh(Fs *fs, NodeId node);
