/* JSON Lines on the standard output, or at the end of a file. */
#include <fcntl.h>
#include <sys/stat.h>

#include "core/io.h"
#include "core/log.h"
#include "tools/json.h"
#include "tools/watch/sink.h"

#define STEP_BYTES 65536

typedef struct {
    Sink sink;
    char *path;
    int fd;
    off_t start; /* of this file's records, or -1 where they cannot be taken back */
} FileSink;

static bool failed(const FileSink *sink, GError **error) {
    return error_from_errno(error, "cannot write to '%s'",
                            sink->path ? sink->path : "the standard output");
}

static bool find_last_line(int fd, off_t size, off_t *start) {
    g_autofree char *step = g_malloc(STEP_BYTES);
    for (*start = size; *start > 0;) {
        size_t length = (size_t)MIN(*start, STEP_BYTES);
        *start -= (off_t)length;
        if (!io_read_at(fd, step, length, (uint64_t)*start))
            return false;
        const char *end = memrchr(step, '\n', length);
        *start += end ? end + 1 - step : 0;
        if (end)
            break;
    }
    return true;
}

static bool is_whole_record(int fd, off_t start, off_t end) {
    size_t length = (size_t)(end - start);
    g_autofree char *line = g_malloc(length);
    if (!io_read_at(fd, line, length, (uint64_t)start))
        return true;
    g_autoptr(cJSON) record = cJSON_ParseWithLength(line, length);
    return record != NULL;
}

/* A crash may have left part of a record, whose file will be sent again. */
static bool mend_end(const FileSink *sink, off_t size) {
    off_t start;
    char first, last;
    if (!io_read_at(sink->fd, &last, 1, (uint64_t)size - 1) || last == '\n')
        return true;
    if (!find_last_line(sink->fd, size, &start) ||
        !io_read_at(sink->fd, &first, 1, (uint64_t)start))
        return false;
    if (first != '{' || is_whole_record(sink->fd, start, size))
        return io_write(sink->fd, "\n", 1);
    log_warning("'%s' ends in part of a record, which is removed", sink->path);
    return ftruncate(sink->fd, start) == 0;
}

/* Anew after each sync, so that the file can be rotated. */
static bool open_file(FileSink *sink, GError **error) {
    struct stat info;
    bool is_special = stat(sink->path, &info) == 0 && !S_ISREG(info.st_mode);
    sink->fd =
        open(sink->path, (is_special ? O_WRONLY : O_RDWR) | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return (sink->fd >= 0 && fstat(sink->fd, &info) == 0 &&
            (info.st_size == 0 || mend_end(sink, info.st_size))) ||
           failed(sink, error);
}

static bool begin(Sink *base, const Heading *heading, GError **error) {
    FileSink *sink = (FileSink *)base;
    sink->start = -1;
    if (sink->fd < 0 && !open_file(sink, error))
        return false;
    if (sink->path)
        sink->start = lseek(sink->fd, 0, SEEK_END);
    return true;
}

static bool write_bytes(Sink *base, const void *bytes, size_t length, GError **error) {
    const FileSink *sink = (FileSink *)base;
    return io_write(sink->fd, bytes, length) || failed(sink, error);
}

static bool commit(Sink *base, GError **error) {
    return true;
}

static void take_back(Sink *base) {
    const FileSink *sink = (FileSink *)base;
    if (sink->start >= 0 && ftruncate(sink->fd, sink->start) != 0)
        log_debug("some records stay in '%s', and will be repeated", sink->path);
}

static bool sync_file(Sink *base, GError **error) {
    FileSink *sink = (FileSink *)base;
    if (sink->fd < 0)
        return true;
    bool synced = fdatasync(sink->fd) == 0 || errno == EINVAL || failed(sink, error);
    /* A pipe's reader would take the close for the end. */
    if (sink->path && sink->start >= 0) {
        close(sink->fd);
        sink->fd = -1;
    }
    return synced;
}

static void free_sink(Sink *base) {
    g_autofree FileSink *sink = (FileSink *)base;
    if (sink->path)
        fd_close(&sink->fd);
    g_free(sink->path);
}

Sink *file_sink_new(const char *path, GError **error) {
    FileSink *sink = g_new(FileSink, 1);
    *sink = (FileSink){{AS_JSON, begin, write_bytes, commit, take_back, sync_file, free_sink},
                       g_strdup(path),
                       path ? -1 : STDOUT_FILENO,
                       -1};
    g_autoptr(Sink) made = &sink->sink;
    return !path || open_file(sink, error) ? g_steal_pointer(&made) : NULL;
}
