#include "core/io.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "core/object.h"

bool io_write_at(int fd, const void *data, size_t length, uint64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)data + done, length - done, (off_t)(offset + done)));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool io_read_at(int fd, void *out, size_t length, uint64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(fd, (char *)out + done, length - done, (off_t)(offset + done)));
        if (count < 0)
            return false;
        if (count == 0) {
            memset((char *)out + done, 0, length - done);
            break;
        }
        done += (size_t)count;
    }
    return true;
}

uint64_t io_file_stamp(const char *path) {
    struct stat info;
    bool plain = path && stat(path, &info) == 0 && S_ISREG(info.st_mode);
    return plain ? (uint64_t)time_from_timespec(info.st_ctim) : 0;
}

bool io_write(int fd, const void *data, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
        /* Whoever shares the descriptor may have made it non-blocking. */
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (count < 0)
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

int io_open_temporary(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "hourfs-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlink(path);
    return fd;
}
