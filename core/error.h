/* Errors are GErrors of one domain whose code is a positive errno. The functions that set one
 * return false, so that a caller can fail in one statement. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

void error_format(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void error_format_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool error_failed(void) {
    return false;
}

/* Macros, so that static analysis sees the false. */
#define error_set(...) (error_format(__VA_ARGS__), error_failed())
/* Takes the code from errno and appends its description. */
#define error_from_errno(...) (error_format_errno(__VA_ARGS__), error_failed())
#define error_prefix(...) (g_prefix_error(__VA_ARGS__), error_failed())

static inline bool error_copy(GError **error, const GError *cause) {
    g_propagate_error(error, g_error_copy(cause));
    return false;
}

/* 0 for no error, EIO for an error of another domain. */
int error_code(const GError *error);
