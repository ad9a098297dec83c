/* A shell command for each file, with its records on the standard input. The command is never
 * logged, as it may hold a secret. */
#include <signal.h>
#include <sys/wait.h>

#include "core/io.h"
#include "tools/watch/sink.h"

typedef struct {
    Sink sink;
    char *command;
    GPid child; /* 0 for none */
    int input;
} ExecSink;

/* In a group of its own, so that Ctrl-C does not end it halfway, and an abort ends all of it. */
static void prepare_child(void *unused) {
    signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
}

static bool begin(Sink *base, const Heading *heading, GError **error) {
    ExecSink *sink = (ExecSink *)base;
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "HOURFS_FILE", heading->file_name, true);
    return g_spawn_async_with_pipes(NULL, (char *[]){"/bin/sh", "-c", sink->command, NULL},
                                    environment, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL,
                                    &sink->child, &sink->input, NULL, NULL, error);
}

static bool commit(Sink *base, GError **error) {
    ExecSink *sink = (ExecSink *)base;
    int status = -1;
    close(sink->input);
    TEMP_FAILURE_RETRY(waitpid(sink->child, &status, 0));
    sink->child = 0;
    return status == 0 || error_set(error, EIO, "the sink's command ended with %s %d",
                                    WIFSIGNALED(status) ? "signal" : "status",
                                    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

static bool write_bytes(Sink *base, const void *bytes, size_t length, GError **error) {
    return io_write(((ExecSink *)base)->input, bytes, length) ||
           (commit(base, error) &&
            error_set(error, EIO, "the sink's command did not read all of its input"));
}

/* Before its input ends, which it would take for the end of the file. */
static void end_child(Sink *base) {
    const ExecSink *sink = (ExecSink *)base;
    if (sink->child && kill(-sink->child, SIGKILL) == 0)
        commit(base, NULL);
}

static void free_sink(Sink *base) {
    g_free(((ExecSink *)base)->command);
    g_free(base);
}

Sink *exec_sink_new(const char *command) {
    return g_memdup2(&(ExecSink){{AS_JSON, begin, write_bytes, commit, end_child, NULL, free_sink},
                                 g_strdup(command)},
                     sizeof(ExecSink));
}
