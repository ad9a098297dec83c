#include "tools/quantity.h"

#include "core/budget.h"

static const Unit no_units[] = {{0}};
static const Unit size_units[] = {{"b", 1},          {"k kb kib", KIB},      {"m mb mib", MIB},
                                  {"g gb gib", GIB}, {"t tb tib", GIB *KIB}, {0}};
static const Unit time_units[] = {
    {"ms", 1}, {"s sec", 1000}, {"m min", 60000}, {"h", 3600000}, {0}};

const Quantity quantity_count = {"a whole number", 10, 1, no_units};
const Quantity quantity_octal = {"an octal number such as 027", 8, 1, no_units};
const Quantity quantity_size = {"a size such as 16M or 1.5G", 10, 1, size_units};
const Quantity quantity_time = {"a time such as 500ms, 30s or 2m", 10, 1000, time_units};

static uint64_t factor_of(const Quantity *quantity, const char *suffix) {
    g_autofree char *lower = g_strstrip(g_ascii_strdown(suffix, -1));
    for (const Unit *unit = quantity->units; unit->suffixes; unit++) {
        g_auto(GStrv) suffixes = g_strsplit(unit->suffixes, " ", -1);
        if (g_strv_contains((const char *const *)suffixes, lower))
            return unit->factor;
    }
    return *lower ? 0 : quantity->bare_factor;
}

bool quantity_parse(const Quantity *quantity, const char *text, uint64_t *value) {
    if (!g_ascii_isdigit(*text))
        return false;
    char *rest;
    uint64_t whole = g_ascii_strtoull(text, &rest, quantity->base);
    const char *point = rest;
    if (*rest == '.' && quantity->units->suffixes)
        rest += 1 + strspn(rest + 1, G_CSET_DIGITS);
    uint64_t factor = factor_of(quantity, rest);
    if (factor == 0 || whole >= UINT64_MAX / factor - 1)
        return false;
    /* In whole numbers, because a double would make 0.33s 329 ms. */
    uint64_t fraction = 0;
    for (const char *digit = rest - 1; digit > point; digit--)
        fraction = (fraction + (uint64_t)(*digit - '0') * factor) / 10;
    *value = whole * factor + fraction;
    return true;
}
