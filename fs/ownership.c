#include "fs/ownership.h"

#include "fs/recent.h"

static uint64_t deed(const char *path, const Object *object) {
    g_autofree char *text = g_strjoin("//", path, object->key, object->version, NULL);
    return key_hash(text);
}

static void claim(Fs *fs, uint64_t hash) {
    if (!fs->options->allow_delete)
        recent_add(fs->own, hash);
}

static bool check(Fs *fs, uint64_t hash, GError **error) {
    return fs->options->allow_delete || recent_has(fs->own, hash) ||
           error_set(error, EPERM,
                     "this mount did not store it under that name in the last %d minutes; "
                     "mount with --allow-delete to remove or rename it",
                     OWNERSHIP_SECONDS / 60);
}

void ownership_claim(Fs *fs, const char *path, const Object *object) {
    claim(fs, deed(path, object));
}

bool ownership_check(Fs *fs, const char *path, const Object *object, GError **error) {
    return check(fs, deed(path, object), error);
}

void ownership_claim_folder(Fs *fs, const char *folder) {
    claim(fs, key_hash(folder));
}

bool ownership_check_folder(Fs *fs, const char *folder, GError **error) {
    return check(fs, key_hash(folder), error);
}

bool ownership_set_mtime(Fs *fs, const char *path, Object **object, int64_t mtime, GError **error) {
    uint64_t before = deed(path, *object);
    if (!lake_set_mtime(fs->lake, object, mtime, error))
        return false;
    if (recent_has(fs->own, before))
        ownership_claim(fs, path, *object);
    return true;
}
