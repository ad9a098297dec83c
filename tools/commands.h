/* Each command sets `error` when it returns another status than STATUS_DONE. */
#pragma once

#include "tools/options.h"

typedef enum { STATUS_DONE = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 } Status;

Status command_mount(const Options *options, GError **error);
Status command_ingest(const Options *options, GError **error);
Status command_sct(const Options *options, GError **error);
Status command_watch(const Options *options, GError **error);
Status command_unmount(const Options *options, GError **error);
