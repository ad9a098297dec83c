#include "tools/watch/library.h"

#include <dlfcn.h>

bool library_load(const char *const *files, const Symbol *symbols, size_t count, GError **error) {
    void *library = NULL;
    while (*files && !(library = dlopen(*files, RTLD_NOW | RTLD_LOCAL)))
        files++;
    if (!library)
        return error_set(error, ENOSYS, "%s", dlerror());
    for (size_t i = 0; i < count; i++)
        if (!(*(void **)symbols[i].slot = dlsym(library, symbols[i].name)))
            return error_set(error, ENOSYS, "'%s' has no %s", *files, symbols[i].name);
    return true;
}
