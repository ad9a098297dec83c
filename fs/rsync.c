#include "fs/rsync.h"

#include <fcntl.h>

#include "fs/file.h"
#include "fs/recent.h"
#include "fs/resolve.h"

#define SUFFIX_LENGTH (sizeof ".XXXXXX" - 1)
#define LONGEST_UNCUT_NAME 240

static bool is_rsync(pid_t pid) {
    return caller_is_named(pid, (const char *[]){"rsync", NULL});
}

bool rsync_creates_temporary(pid_t pid, const char *name, int flags) {
    size_t length = strlen(name);
    /* As mkstemp opens it. What rsync creates under a final name, it opens for writing only. */
    if ((flags & (O_EXCL | O_ACCMODE)) != (O_EXCL | O_RDWR) || length < SUFFIX_LENGTH ||
        name[length - SUFFIX_LENGTH] != '.')
        return false;
    for (const char *c = name + length - SUFFIX_LENGTH + 1; *c; c++)
        if (!g_ascii_isalnum(*c))
            return false;
    return is_rsync(pid);
}

void rsync_note_lookup(Fs *fs, const char *path) {
    if (key_is_folder(path))
        return;
    /* What is left of a name that rsync cuts could pass for any other in its folder. */
    g_autofree char *folder = strlen(key_name(path)) > LONGEST_UNCUT_NAME ? key_parent(path) : NULL;
    recent_add(fs->looked_up, key_hash(folder ? folder : path));
}

void rsync_guess_place(Fs *fs, const Place *temporary, Place *guess) {
    const char *name = key_name(temporary->path);
    size_t length = strlen(name);
    g_autofree char *folder = key_parent(temporary->path);
    /* With no leading dot it is in a --temp-dir, and could be bound for any folder. */
    if (*name != '.' || length <= SUFFIX_LENGTH + 1 || recent_has(fs->looked_up, key_hash(folder)))
        return;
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

static bool lies_in(const char *path, const char *subfolder) {
    g_autofree char *folder = key_parent(path);
    g_autofree char *rooted = g_strconcat("/", folder, NULL);
    g_autofree char *ending = g_build_filename("/", subfolder, "/", NULL);
    return g_str_has_suffix(rooted, ending);
}

bool rsync_puts_aside(pid_t pid, const char *from, const char *to) {
    g_autofree char *aside = caller_option_value(pid, "--partial-dir");
    if (!aside && caller_has_option(pid, "--delay-updates", 0))
        aside = g_strdup(".~tmp~");
    return aside && !g_path_is_absolute(aside) && lies_in(to, aside) && !lies_in(from, aside);
}

bool rsync_clears_the_way(pid_t pid) {
    return is_rsync(pid) && caller_has_option(pid, "--temp-dir", 'T') &&
           !caller_has_option(pid, "--remove-source-files", 0);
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
