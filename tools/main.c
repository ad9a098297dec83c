#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "core/log.h"
#include "sftp/store.h"
#include "tools/help.h"
#include "tools/suggestion.h"

static void tune_process(void) {
    /* An arena for each thread would multiply what freed memory lingers. */
    mallopt(M_ARENA_MAX, 4);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static Status run(const Command *command, char **words, GError **error) {
    g_auto(Options) options = {0};
    if (!options_parse(&options, command->bit, words, error))
        return STATUS_USAGE;
    if (options.help) {
        help_explain(command);
        return STATUS_DONE;
    }
    if (options.arguments->len < command->fewest_arguments ||
        options.arguments->len > command->most_arguments) {
        error_set(error, EINVAL, "expected %s, as in: %s", command->arguments, command->example);
        return STATUS_USAGE;
    }
    tune_process();
    if (options.verbose)
        log_show_debug();
    if (options.log_file && !log_to_file(options.log_file, error))
        return STATUS_FAILED;
    Status status = command->run(&options, error);
    if (status == STATUS_DONE && (fflush(stdout) != 0 || ferror(stdout)) &&
        !error_set(error, EIO, "cannot write the output"))
        return STATUS_FAILED;
    return status;
}

static void refuse(const char *name) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "help", "--help", "--version", NULL);
    for (const Command *command = commands; command->name; command++)
        g_strv_builder_add(builder, command->name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *hint = suggestion_for(name, (const char **)names, "");
    log_error("unknown command '%.*s'%s", (int)strcspn(name, "="), name, hint);
}

static Status dispatch(const char *name, char **words) {
    for (const Command *command = commands; command->name; command++) {
        if (!g_str_equal(name, command->name))
            continue;
        g_autoptr(GError) error = NULL;
        Status status = run(command, words, &error);
        if (error)
            log_error("%s", error->message);
        if (status == STATUS_USAGE)
            fprintf(stderr, "'hourfs %s --help' shows the options.\n", name);
        return status;
    }
    refuse(name);
    fputs("'hourfs --help' shows the commands.\n", stderr);
    return STATUS_USAGE;
}

static bool asks_for_help(const char *word) {
    return g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, word);
}

int main(int argc, char **argv) {
    sftp_answer_ssh_if_asked(argv);
    signal(SIGPIPE, SIG_IGN);
    if (argc < 2) {
        help_list_commands(stderr);
        return STATUS_USAGE;
    }
    if (g_str_equal(argv[1], "--version"))
        puts("hourfs " HOURFS_VERSION);
    else if (!asks_for_help(argv[1]))
        return (int)dispatch(argv[1], argv + 2);
    else if (argc > 2 && !asks_for_help(argv[2]))
        return (int)dispatch(argv[2], (char *[]){"--help", NULL});
    else
        help_list_commands(stdout);
    return STATUS_DONE;
}
