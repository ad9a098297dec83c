/* Every command, declared once. --help, the man pages and bash completion follow from this table
 * and that of the options. */
#pragma once

#include "tools/options.h"

typedef enum { STATUS_DONE = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 } Status;

typedef struct {
    const char *name;
    CommandBit bit;
    Status (*run)(const Options *options, GError **error);
    unsigned fewest_arguments, most_arguments;
    const char *arguments, *summary, *example;
    /* The rest is for the man page, and may be NULL. Each line is a paragraph, but one that starts
     * with a space is shown as it is. */
    const char *description;
    const char *failure; /* what exit status 1 means */
    const char *more_examples;
} Command;

/* Ends with a row that has no name. */
extern const Command commands[];

/* Each sets `error` when it returns another status than STATUS_DONE. */
Status command_mount(const Options *options, GError **error);
Status command_ingest(const Options *options, GError **error);
Status command_sct(const Options *options, GError **error);
Status command_watch(const Options *options, GError **error);
Status command_status(const Options *options, GError **error);
Status command_unmount(const Options *options, GError **error);
