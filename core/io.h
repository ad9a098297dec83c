/* Whole reads and writes on local files. */
#pragma once

#include <stdint.h>
#include <unistd.h>

#include "core/error.h"

static inline void fd_close(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Both fail with errno set. Reading past the end of the file gives zeros. */
bool io_write_at(int fd, const void *data, size_t length, uint64_t offset);
bool io_read_at(int fd, void *out, size_t length, uint64_t offset);

/* To a pipe, or wherever the descriptor stands. */
bool io_write(int fd, const void *data, size_t length);
/* A file with no name in that folder, or -1. */
int io_open_temporary(const char *folder);

/* Changes whenever the file does. 0 for NULL, and for anything but a plain file. */
uint64_t io_file_stamp(const char *path);
