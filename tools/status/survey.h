/* Gathers a daemon's status, as the JSON that docs/operating.md describes. */
#pragma once

#include "fs/fs.h"
#include "tools/source.h"

typedef struct {
    const char *mountpoint;
    const Sources *sources;
    const Session *session;
    double began; /* by clock_now */
} Survey;

/* Takes a Survey. Never waits for a store. */
char *survey_describe(void *survey);
