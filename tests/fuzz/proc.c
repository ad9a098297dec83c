/* A process's stat, status, cmdline and children. It chooses its own name and arguments. */
#include "core/process.h"
#include "fs/caller.h"
#include "tests/fuzz/target.h"

/* Above the kernel's limit, so no real process is ever looked at. */
#define PID 5000000

static const void *content;
static size_t size;

/* Takes the place of GLib's. */
gboolean g_file_get_contents(const char *path, char **text, gsize *length, GError **error) {
    if (!g_str_has_prefix(path, "/proc/" G_STRINGIFY(PID) "/"))
        return false;
    *text = memcpy(g_malloc0(size + 1), content, size);
    if (length)
        *length = size;
    return true;
}

static void check_name_moves_no_field(const char *name) {
    g_autoptr(GString) stat = g_string_new(NULL);
    g_string_printf(stat, "%d (%s)", PID, name);
    for (int field = 0; field <= STAT_EXIT_CODE; field++)
        g_string_append_printf(stat, " %d", field);
    content = stat->str;
    size = stat->len;
    g_auto(GStrv) fields = process_stat(PID);
    g_assert_cmpuint(g_ascii_strtoull(fields[STAT_START], NULL, 10), ==, STAT_START);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    content = bytes;
    size = length;
    g_auto(GStrv) fields = process_stat(PID);
    g_assert(!caller_was_killed(&(Caller){PID}) || fields);
    caller_is_gone(PID);
    caller_is_told_to_stop(PID);
    caller_closes_last(PID, PID, 1);
    g_autofree char *value = caller_option_value(PID, "--temp-dir");
    g_assert(!value || caller_has_option(PID, "--temp-dir", 'T'));
    g_autofree char *name = caller_name(PID);
    check_name_moves_no_field(name);
    return 0;
}
