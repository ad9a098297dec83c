#include "core/object.h"

#include <isa-l/crc64.h>
#include <limits.h>

Object *object_new(char *key, const char *version, uint64_t size, int64_t modified) {
    Object *object = g_atomic_rc_box_new0(Object);
    object->key = key;
    object->version = g_strdup(version);
    object->size = size;
    object->modified = modified;
    object->given_mtime = NO_TIME;
    return object;
}

Object *object_copy(const Object *object) {
    Object *copy =
        object_new(g_strdup(object->key), object->version, object->size, object->modified);
    copy->mode = object->mode;
    copy->described = object->described;
    copy->given_mtime = object->given_mtime;
    copy->given_name = g_strdup(object->given_name);
    copy->properties = g_strdupv(object->properties);
    return copy;
}

Object *object_ref(Object *object) {
    return g_atomic_rc_box_acquire(object);
}

static void object_clear(void *data) {
    Object *object = data;
    g_free(object->key);
    g_free(object->version);
    g_free(object->given_name);
    g_strfreev(object->properties);
    if (object->opened)
        object->close(object->opened);
}

void object_unref(Object *object) {
    g_atomic_rc_box_release_full(object, object_clear);
}

void object_assign(Object **slot, Object *object) {
    Object *before = *slot;
    *slot = object ? object_ref(object) : NULL;
    g_clear_pointer(&before, object_unref);
}

bool object_same(const Object *a, const Object *b) {
    return a && b && g_str_equal(a->key, b->key) && g_str_equal(a->version, b->version);
}

int64_t time_from_timespec(struct timespec time) {
    const int64_t farthest = INT64_MAX / NANOS_PER_SECOND - 1;
    return CLAMP(time.tv_sec, -farthest, farthest) * NANOS_PER_SECOND + time.tv_nsec;
}

struct timespec time_to_timespec(int64_t time) {
    int64_t nanos = (time % NANOS_PER_SECOND + NANOS_PER_SECOND) % NANOS_PER_SECOND;
    return (struct timespec){(time - nanos) / NANOS_PER_SECOND, nanos};
}

bool key_is_folder(const char *key) {
    return !*key || key[strlen(key) - 1] == '/';
}

bool key_covers(const char *key, const char *other) {
    return key_is_folder(key) ? g_str_has_prefix(other, key) : g_str_equal(other, key);
}

const char *key_name(const char *key) {
    const char *slash = *key ? memrchr(key, '/', strlen(key) - 1) : NULL;
    return slash ? slash + 1 : key;
}

char *key_parent(const char *key) {
    return g_strndup(key, (size_t)(key_name(key) - key));
}

char *key_folder(const char *key) {
    return key_is_folder(key) ? g_strdup(key) : key_parent(key);
}

bool key_segment_is_usable(const char *name, size_t length) {
    bool only_dots = length <= 2 && strspn(name, ".") >= length;
    return !only_dots && length <= NAME_MAX;
}

bool key_is_temporary(const char *key) {
    static const char *const endings[] = {".tmp",       ".temp",       ".part",
                                          ".partial",   ".filepart",   ".crdownload",
                                          ".uploading", ".inprogress", "._copying_"};
    const char *name = key_name(key);
    size_t length = strcspn(name, "/");
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (length >= ending &&
            g_ascii_strncasecmp(name + length - ending, endings[i], ending) == 0)
            return true;
    }
    return *name == '.' || g_str_has_prefix(name, "~$");
}

uint64_t key_hash(const char *key) {
    return crc64_ecma_refl(1, (const unsigned char *)key, strlen(key));
}
