#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "core/log.h"
#include "sftp/store.h"
#include "tools/commands.h"

typedef struct {
    const char *name;
    CommandBit bit;
    Status (*run)(const Options *options, GError **error);
    unsigned fewest_arguments, most_arguments;
    const char *arguments, *summary, *example;
} Command;

static const Command commands[] = {
    {"mount", FOR_MOUNT, command_mount, 2, UINT_MAX, "{SOURCE | NAME=SOURCE...} MOUNTPOINT",
     "mount s3://[BUCKET[/PREFIX]], sftp://[USER@]HOST[:PORT][/PATH] or file:///DIR",
     "hourfs mount s3://lake /mnt/lake"},
    {"unmount", FOR_UNMOUNT, command_unmount, 1, 1, "MOUNTPOINT",
     "wait for uploads and unmount; fails if any file was not stored", "hourfs unmount /mnt/lake"},
    {"ingest", FOR_INGEST, command_ingest, 2, 2, "SOURCE DEST",
     "land a drop folder's files in hour partitions, each exactly once",
     "hourfs ingest sftp://feeds@partner.example/outbox s3://lake/orders"},
    {"sct", FOR_SCT, command_sct, 1, 1, "EXPORT",
     "write a Redshift manifest and COPY for each table of an AWS SCT export",
     "hourfs sct /mnt/lake/export --iam-role arn:aws:iam::123456789012:role/Access-S3"},
    {"watch", FOR_WATCH, command_watch, 1, 1, "SOURCE",
     "pass on the records of new CSV and Parquet files",
     "hourfs watch s3://lake/orders --primary-key id --sink postgresql:///shop --table orders"},
};

static void print_commands(FILE *out) {
    fputs("Usage: hourfs COMMAND [OPTION...] ARGUMENT...\n\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'hourfs COMMAND --help' shows a command's options.\n", out);
}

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
        printf("Usage: hourfs %s [OPTION...] %s\n%s\n\n", command->name, command->arguments,
               command->summary);
        options_print_help(command->bit, stdout);
        printf("\nExample: %s\n", command->example);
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

int main(int argc, char **argv) {
    sftp_answer_ssh_if_asked(argv);
    signal(SIGPIPE, SIG_IGN);
    const char *name = argc > 1 ? argv[1] : "";
    if (g_str_equal(name, "--version")) {
        puts("hourfs " HOURFS_VERSION);
        return STATUS_DONE;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, name)) {
        print_commands(stdout);
        return STATUS_DONE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (!g_str_equal(name, commands[i].name))
            continue;
        g_autoptr(GError) error = NULL;
        Status status = run(&commands[i], argv + 2, &error);
        if (error)
            log_error("%s", error->message);
        if (status == STATUS_USAGE)
            fprintf(stderr, "'hourfs %s --help' shows the options.\n", name);
        return (int)status;
    }
    if (*name)
        log_error("unknown command '%s'", name);
    print_commands(stderr);
    return STATUS_USAGE;
}
