/* What the parts of the SFTP store share. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "core/in_place.h"
#include "core/workers.h"
#include "sftp/remote.h"

typedef struct {
    Store store;
    Pool *pool;
    Workers *workers;
    Budget *budget;
    char *url;          /* as it was given */
    char *root;         /* on the server, with a closing slash; settled by the store's check */
    char *spare_prefix; /* of the names under which this process keeps a file aside */
    bool prefetch, is_checked;
    atomic_uint editors;
} SftpStore;

/* The server's path for a key, with no closing slash. */
char *sftp_path(const SftpStore *store, const char *key);
/* A key beside `key` that is not in use, and not listed. */
char *sftp_spare_key(const SftpStore *store, const char *key);

/* Whether files are plain ones, which may be opened unasked or more than once. */
static inline bool sftp_has_plain_files(const SftpStore *store) {
    return store->prefetch || pool_is_openssh(store->pool);
}
