/* Any AWS config file gives an error or a profile. */
#include "s3/profile.h"

#include <sys/mman.h>

#include "core/io.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    AUTO_CLOSE int fd = memfd_create("config", 0);
    g_assert(io_write(fd, bytes, length));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_setenv("AWS_CONFIG_FILE", path, true);
    g_setenv("AWS_SHARED_CREDENTIALS_FILE", path, true);
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) profile = profile_load("work", &error);
    g_assert(!profile != !error);
    return 0;
}
