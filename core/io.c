#include "core/io.h"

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
