#include "core/partition.h"

#include "core/object.h"

struct Partitioning {
    char *template; /* with a closing slash */
    char *lead;
    unsigned depth;
    GTimeZone *zone;
};

typedef struct {
    char letter;
    int digits, lowest, highest;
    int64_t weight;
} Field;

static const Field fields[] = {
    {'Y', 4, 0, 9999, 100000000000},
    {'m', 2, 1, 12, 1000000000},
    {'j', 3, 1, 366, 1000000},
    {'d', 2, 1, 31, 1000000},
    {'H', 2, 0, 23, 10000},
    {'M', 2, 0, 59, 100},
    {'S', 2, 0, 60, 1},
};

static const Field *field_for(char letter) {
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i].letter == letter)
            return &fields[i];
    return NULL;
}

static bool check_template(const char *template, GError **error) {
    if (!g_utf8_validate(template, -1, NULL))
        return error_set(error, EINVAL, "is not UTF-8");
    if (!strchr(template, '%'))
        return error_set(error, EINVAL, "has no time field such as %%Y; 'none' turns it off");
    for (const char *c = template; (c = strchr(c, '%')); c++)
        if (!field_for(c[1]))
            return error_set(error, EINVAL, "may use only %%Y %%m %%d %%j %%F %%H %%M and %%S");
    for (const char *c = template; *c; c += strcspn(c, "/") + 1)
        if (!key_segment_is_usable(c, strcspn(c, "/")))
            return error_set(error, EINVAL, "has a folder name that is empty, a dot or too long");
    return true;
}

Partitioning *partitioning_new(const char *template, const char *zone_name, GError **error) {
    g_autoptr(GString) text = g_string_new(template);
    g_string_replace(text, "%F", "%Y-%m-%d", 0);
    if (!key_is_folder(text->str))
        g_string_append_c(text, '/');
    if (!check_template(text->str, error)) {
        error_prefix(error, "the partition template '%s' ", template);
        return NULL;
    }
    GTimeZone *zone = g_time_zone_new_identifier(zone_name);
    if (!zone) {
        error_set(error, EINVAL, "unknown time zone '%s'; use one like Europe/Berlin or +05:30",
                  zone_name);
        return NULL;
    }
    Partitioning *partitioning = g_new0(Partitioning, 1);
    partitioning->template = g_strdup(text->str);
    partitioning->lead = g_strndup(text->str, strcspn(text->str, "%"));
    partitioning->zone = zone;
    for (const char *c = text->str; *c; c++)
        partitioning->depth += *c == '/';
    return partitioning;
}

void partitioning_free(Partitioning *partitioning) {
    g_time_zone_unref(partitioning->zone);
    g_free(partitioning->template);
    g_free(partitioning->lead);
    g_free(partitioning);
}

const char *partitioning_template(const Partitioning *partitioning) {
    return partitioning->template;
}

unsigned partitioning_depth(const Partitioning *partitioning) {
    return partitioning->depth;
}

const char *partitioning_lead(const Partitioning *partitioning) {
    return partitioning->lead;
}

char *partitioning_format(const Partitioning *partitioning, int64_t time) {
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time / NANOS_PER_SECOND);
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, partitioning->zone);
    return g_date_time_format(local, partitioning->template);
}

static bool read_field(const Field *field, const char **text, int64_t *rank) {
    int value = 0;
    for (int i = 0; i < field->digits; i++, (*text)++) {
        if (!g_ascii_isdigit(**text))
            return false;
        value = value * 10 + (**text - '0');
    }
    *rank += value * field->weight;
    return value >= field->lowest && value <= field->highest;
}

PartitionMatch partitioning_match(const Partitioning *partitioning, const char *path) {
    PartitionMatch match = {0};
    const char *at = path;
    int64_t rank = 0;
    for (const char *c = partitioning->template; *c; c++) {
        if (*c == '%' ? !read_field(field_for(*++c), &at, &rank) : *at++ != *c)
            break;
        if (*c == '/')
            match = (PartitionMatch){match.levels + 1, (size_t)(at - path), rank};
    }
    return match;
}

const char *partitioning_find(const Partitioning *partitioning, const char *path,
                              PartitionMatch *match) {
    for (const char *at = path; strchr(at, '/'); at = strchr(at, '/') + 1) {
        *match = partitioning_match(partitioning, at);
        if (match->levels == partitioning->depth || memchr(at, '=', match->length))
            return at;
    }
    return NULL;
}
