#pragma once

#include "core/buffer.h"

#define ADD_TEST(function) g_test_add_func("/" #function, function)

#define ADD_TEST_IN(group, function) g_test_add_func("/" group "/" #function, function)

/* Evaluates an expression that uses `&error`, and requires it to succeed. */
#define assert_ok(expression)                                                                      \
    do {                                                                                           \
        g_autoptr(GError) error = NULL;                                                            \
        bool succeeded = (expression);                                                             \
        g_assert_no_error(error);                                                                  \
        g_assert_true(succeeded);                                                                  \
    } while (0)

#define assert_fails(code, expression)                                                             \
    do {                                                                                           \
        g_autoptr(GError) error = NULL;                                                            \
        g_assert_false(expression);                                                                \
        g_assert_cmpstr(g_strerror(error_code(error)), ==, g_strerror(code));                      \
    } while (0)

/* Takes over `actual`. */
#define assert_text(actual, expected)                                                              \
    do {                                                                                           \
        g_autofree char *text = (actual);                                                          \
        g_assert_cmpstr(text, ==, expected);                                                       \
    } while (0)

static inline uint64_t random_below(GRand *random, uint64_t limit) {
    return (uint64_t)g_rand_int_range(random, 0, (int32_t)limit);
}

static inline void fill_randomly(GRand *random, uint8_t *bytes, size_t length) {
    uint32_t state = g_rand_int(random);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)((state = state * 1664525 + 1013904223) >> 24);
}
