/* Notes each open multipart upload in a local file, locked for as long as its process works on it.
 * An unlocked note is an upload that nobody will finish, and that is billed until it is aborted. */
#pragma once

#include "s3/bucket.h"

typedef struct UploadNote UploadNote;

/* A note that cannot be written is logged, and the upload goes on without. */
UploadNote *upload_note_new(const S3Store *store, const char *key, const char *upload_id);
/* Aborts the upload unless it is `complete`. If that fails, the note stays for s3_abort_orphans. */
void upload_note_close(UploadNote *note, bool complete);

void s3_abort_orphans(Store *store);
