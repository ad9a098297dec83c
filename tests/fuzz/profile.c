/* Any AWS config file gives an error or a profile. */
#include "s3/profile.h"

#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *path = file_with(bytes, length);
    g_setenv("AWS_CONFIG_FILE", path, true);
    g_setenv("AWS_SHARED_CREDENTIALS_FILE", path, true);
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) profile = profile_load("work", &error);
    g_assert(!profile != !error);
    return 0;
}
