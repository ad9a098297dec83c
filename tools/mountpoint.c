#include "tools/mountpoint.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>

#include "core/io.h"
#include "fs/fs.h"

char *mountpoint_resolve(const char *path) {
    g_autofree char *plain = g_canonicalize_filename(path, NULL);
    AUTO_CLOSE int fd = open(plain, O_PATH | O_CLOEXEC);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    char *resolved = g_file_read_link(link, NULL);
    return resolved ? resolved : g_steal_pointer(&plain);
}

bool mountpoint_find(const char *resolved, uid_t *owner, GError **error) {
    FILE *table = setmntent("/proc/self/mounts", "re");
    bool ours = false;
    for (const struct mntent *mount; table && (mount = getmntent(table));) {
        if (!g_str_equal(mount->mnt_dir, resolved))
            continue;
        const char *user = hasmntopt(mount, "user_id");
        ours = user && g_str_equal(mount->mnt_type, "fuse." FS_TYPE);
        if (ours && owner)
            *owner = (uid_t)g_ascii_strtoull(user + strlen("user_id="), NULL, 10);
    }
    if (table)
        endmntent(table);
    return ours || error_set(error, EINVAL, "no hourfs is mounted at '%s'", resolved);
}
