/* Where records go. Used by one thread. */
#pragma once

#include "tools/watch/records.h"

typedef struct Sink Sink;
struct Sink {
    Encoding encoding;
    /* A file's records come between begin and either commit or abort. An abort follows any failure.
     * One that is about these records alone is EBADMSG. */
    bool (*begin)(Sink *sink, const Heading *heading, GError **error);
    bool (*write)(Sink *sink, const void *bytes, size_t length, GError **error);
    bool (*commit)(Sink *sink, GError **error);
    void (*abort)(Sink *sink);
    /* Makes what was committed last. NULL if a commit does that. */
    bool (*sync)(Sink *sink, GError **error);
    void (*free)(Sink *sink);
    bool has_transactions; /* nobody sees what is aborted */
};

static inline void sink_free(Sink *sink) {
    sink->free(sink);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)

/* NULL is the standard output. */
Sink *file_sink_new(const char *path, GError **error);
Sink *exec_sink_new(const char *command);
Sink *postgres_sink_new(const char *url, const char *table, GError **error);
