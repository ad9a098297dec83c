/* Every option, declared once: as --part-size 16M and, for a mount, as -o part_size=16M. */
#pragma once

#include <stdint.h>

#include "core/error.h"
#include "tools/quantity.h"

typedef enum {
    FOR_MOUNT = 1,
    FOR_UNMOUNT = 2,
    FOR_INGEST = 4,
    FOR_SCT = 8,
    FOR_WATCH = 16,
    FOR_STATUS = 32
} CommandBit;

/* A number that is UNSET was not given, and has a default that is not one number. */
#define UNSET UINT64_MAX
#define DEFAULT_MANIFESTS "new-manifest-file"

typedef struct {
    CommandBit command;
    const char *endpoint, *region, *profile, *ca_bundle;
    bool anonymous;
    const char *sse, *sse_kms_key, *storage_class;

    const char *identity, *known_hosts, *ssh_config, *ssh_command, *password_file, *passphrase_file;
    uint64_t connections;
    bool prefetch, unsafe_links;

    const char *partition, *timezone;
    uint64_t lookback;
    bool replace, allow_delete, read_only, stored_mtime;
    const char *write_behind;

    uint64_t part_size, multipart_threshold, concurrency, memory;
    uint64_t cache_ttl, retry_timeout; /* in milliseconds */

    const char *processed, *match, *marker, *shard;
    bool delete, keep, dry_run, json, prometheus;
    uint64_t settle, interval; /* in milliseconds */

    const char *iam_role, *schema, *tables, *copy_options, *url, *manifests, *sql;
    bool no_verify;

    const char *format, *delimiter, *encoding, *primary_key, *file_name_attribute, *transform,
        *sink, *table, *state;
    uint64_t skip_lines;
    bool no_header, pad_rows, once;

    uint64_t uid, gid, umask;
    const char *log_file;
    bool foreground, verbose, help;

    GPtrArray *arguments;    /* what is not an option */
    GPtrArray *fuse_options; /* what -o named that is not ours; ends with NULL */
    GStringChunk *strings;
} Options;

/* `words` follow the command's name. `options` needs options_clear even after a failure. */
bool options_parse(Options *options, CommandBit command, char **words, GError **error);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Compiles an option's regular expression. NULL gives NULL. */
bool options_pattern(const char *option, const char *text, GRegex **pattern, GError **error);

typedef struct {
    const char *name;
    size_t field;
    const char *placeholder;  /* NULL for a flag */
    const Quantity *quantity; /* NULL for text */
    const char *initial;
    const char *help;
    const char *lowest, *highest;
    char letter;
    unsigned commands;
} Option;

#define MOUNT_LIST_PLACEHOLDER "NAME[=VALUE],..."
#define MOUNT_LIST_HELP "any of the above, as in part_size=16M, or libfuse's, such as allow_other"

/* The command's option after `last`, or its first for NULL. NULL at the end. */
const Option *options_next(CommandBit command, const Option *last);
/* By its letter if `name` is NULL. */
const Option *options_find(CommandBit command, const char *name, char letter);
/* As it is spelt after -o. The caller frees it. */
char *options_name_in_list(const Option *option);
