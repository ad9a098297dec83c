#include "fs/rsync.h"

#include <fcntl.h>

#include "fs/file.h"
#include "fs/recent.h"
#include "fs/resolve.h"

#define SUFFIX_LENGTH (sizeof ".XXXXXX" - 1)
/* rsync cuts a name to 246 bytes, and a little further so as not to split a character. */
#define LONGEST_UNCUT_STEM 230
#define DELAY_FOLDER ".~tmp~/"

bool rsync_creates_temporary(pid_t pid, const char *name, int flags) {
    size_t length = strlen(name);
    if (!(flags & O_EXCL) || length <= SUFFIX_LENGTH || name[length - SUFFIX_LENGTH] != '.')
        return false;
    for (const char *c = name + length - SUFFIX_LENGTH + 1; *c; c++)
        if (!g_ascii_isalnum(*c))
            return false;
    return caller_is_named(pid, (const char *[]){"rsync", NULL});
}

void rsync_guess_place(Fs *fs, const Place *temporary, Place *guess) {
    const char *name = key_name(temporary->path);
    size_t length = strlen(name);
    /* With no leading dot it is in a --temp-dir, and could be bound for any folder. */
    if (*name != '.' || length <= SUFFIX_LENGTH + 1 || length > LONGEST_UNCUT_STEM + SUFFIX_LENGTH)
        return;
    g_autofree char *folder = key_parent(temporary->path);
    g_autofree char *stem = g_strndup(name + 1, length - 1 - SUFFIX_LENGTH);
    g_autofree char *only = NULL;
    /* The final name may have had a dot at either end, which the temporary one drops. */
    for (unsigned dots = 0; dots < 4; dots++) {
        g_autofree char *path =
            g_strconcat(folder, dots & 1 ? "." : "", stem, dots & 2 ? "." : "", NULL);
        if (!recent_has(fs->looked_up, key_hash(path)))
            continue;
        if (only)
            return;
        only = g_steal_pointer(&path);
    }
    if (only)
        resolve_place(fs, only, temporary->partition, guess, NULL);
}

bool rsync_puts_aside(const char *from, const char *to) {
    g_autofree char *from_folder = key_parent(from), *to_folder = key_parent(to);
    if (g_str_equal(key_name(from_folder), DELAY_FOLDER))
        return false;
    return g_str_equal(key_name(to_folder), DELAY_FOLDER) ||
           (*key_name(from) == '.' && !g_str_equal(from_folder, to_folder));
}

bool rsync_keeps_partial(pid_t pid, int64_t mtime) {
    return mtime == 0 && caller_has_option(pid, "--partial", 'P');
}

void rsync_sweep(Fs *fs) {
    g_autoptr(GPtrArray) files = pending_all(fs->pending);
    pid_t alive = 0;
    for (unsigned i = 0; i < files->len; i++) {
        File *file = files->pdata[i];
        pid_t pid = file->staged_by;
        if (pid == 0 || pid == alive)
            continue;
        if (caller_is_gone(pid))
            file_abandon(file, "rsync ended without giving it its final name");
        else
            alive = pid;
    }
}
