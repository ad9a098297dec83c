/* Opens a file for writing as open(2) would. */
#pragma once

#include "sftp/state.h"

/* Without these the file could not be opened again, so they are withheld only at its close. */
#define OWNER_ACCESS 0600U

typedef struct {
    Remote *file;   /* resting */
    uint32_t flags; /* that it has, less those that create or truncate */
    Attributes attributes;
    char *stand_in; /* the key of the file that was opened instead, to replace this one; or NULL */
    bool is_new;
} Creation;

bool creation_open(Creation *creation, SftpStore *store, const char *key, int flags, uint32_t mode,
                   GError **error);
