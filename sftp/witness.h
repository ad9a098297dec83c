/* Tells whether a file on the server still has the bytes that it was opened with. SFTP has no
 * versions and no inode numbers, so it goes by size, time and two samples. Safe from any thread. */
#pragma once

#include "sftp/fetch.h"

typedef struct Witness Witness;

Witness *witness_new(const SftpStore *store, const char *path, const Attributes *opened);
void witness_free(Witness *witness);

/* Takes a sample of bytes that are known to be right. */
void witness_note(Witness *witness, const Fetch *fetched);
/* ESTALE unless a file that has these attributes now is unchanged or was only appended to. */
bool witness_check(Witness *witness, Remote *file, const Attributes *now, GError **error);
/* The same for a handle that was just opened, and may be of another file. */
bool witness_check_reopened(Witness *witness, Remote *file, GError **error);
/* The last attributes that passed. */
Attributes witness_latest(Witness *witness);

bool attributes_differ(const Attributes *a, const Attributes *b);
