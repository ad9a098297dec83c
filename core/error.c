#include "core/error.h"

static GQuark error_domain(void) {
    return g_quark_from_static_string("hourfs");
}

void error_format(GError **error, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(error_domain(), code, format, args));
    va_end(args);
}

void error_format_errno(GError **error, const char *format, ...) {
    int code = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    error_format(error, code, "%s: %s", what, g_strerror(code));
}

int error_code(const GError *error) {
    if (!error)
        return 0;
    return error->domain == error_domain() ? error->code : EIO;
}
