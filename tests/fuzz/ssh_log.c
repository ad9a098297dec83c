/* ssh's log, in which a server can have its say, and a prompt. The password is not for a prompt
 * that comes before the server is reached. */
#include "sftp/ssh_command.c" // NOLINT(bugprone-suspicious-include)
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 3);
    g_autoptr(GString) log = g_string_new(texts[0]);
    g_autoptr(GHashTable) settings = g_hash_table_new(g_str_hash, g_str_equal);
    Child child = {.remarks = -1, .log = log};
    Account account = {.own_command = true, .user = texts[2], .host = "host", .settings = settings};
    if (is_from_server(&child, &account, texts[1]))
        g_assert(strstr(log->str, "Authenticating to ") &&
                 (!strstr(log->str, "\ndebug1: Executing proxy") || strstr(texts[1], "@host")));
    g_autoptr(GError) error = NULL;
    g_assert(!explain(&child, &(Login){.gave_password = length % 2}, &error));
    g_assert(error_code(error) == EACCES || error_code(error) == CUT);
    return 0;
}
