/* Linked into builds with ThreadSanitizer, which cannot see the atomics inside GLib: tells it that
 * whoever lets go of a counted box last comes after all its other holders. */
#include <glib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void __tsan_acquire(void *address);
void __tsan_release(void *address);
void __real_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear);
void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear);

static _Thread_local GDestroyNotify next_clear;

/* Not the box itself, where a mutex may lie. */
static void *count_of(void *box) {
    return (char *)box - sizeof(void *);
}

static void clear_after_the_others(void *box) {
    GDestroyNotify clear = next_clear;
    __tsan_acquire(count_of(box));
    clear(box);
}

void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear) {
    __tsan_release(count_of(box));
    next_clear = clear;
    __real_g_atomic_rc_box_release_full(box, clear_after_the_others);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
