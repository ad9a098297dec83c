/* copy_file_range(2): the bytes go from store to store without passing through the program. */
#pragma once

#include "fs/handle.h"

/* Copies some of the range, and shortens `length` to that. If the source fails, so does the file
 * being written. */
bool copy_between(Handle *from, uint64_t from_offset, Handle *to, uint64_t to_offset,
                  size_t *length, GError **error);
