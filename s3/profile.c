#include "s3/profile.h"

#include <sys/stat.h>

#define LARGEST_FILE_BYTES (16 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *unless_empty(const char *value) {
    return value && *value ? value : NULL;
}

const char *environment_get(const char *variable) {
    return unless_empty(g_getenv(variable));
}

const char *profile_get(Profile *profile, const char *setting) {
    return unless_empty(g_hash_table_lookup(profile, setting));
}

const char *profile_choose(const char *option, const char *const *variables, Profile *profile,
                           const char *const *settings) {
    for (; !option && *variables; variables++)
        option = environment_get(*variables);
    for (; !option && *settings; settings++)
        option = profile_get(profile, *settings);
    return option;
}

const char *profile_endpoint(Profile *profile, const char *variable, const char *setting) {
    const char *ignore = profile_choose(NULL, NAMES("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), profile,
                                        NAMES("ignore_configured_endpoint_urls"));
    return ignore && g_ascii_strcasecmp(ignore, "true") == 0
               ? NULL
               : profile_choose(NULL, NAMES(variable, "AWS_ENDPOINT_URL"), profile,
                                NAMES(setting, "endpoint_url"));
}

typedef struct {
    const char *kind; /* the word before the name in the section's header, or NULL */
    const char *name;
    Profile *settings;
    bool found;
} Section;

static bool header_matches(const char *header, const Section *section) {
    if (g_str_equal(header, section->name))
        return !section->kind || g_str_equal(header, "default");
    int count;
    g_auto(GStrv) words = NULL;
    return section->kind && g_shell_parse_argv(header, &count, &words, NULL) && count == 2 &&
           g_str_equal(words[0], section->kind) && g_str_equal(words[1], section->name);
}

/* GKeyFile would refuse `;` comments and let a nested setting overwrite the profile's own. */
static bool parse(char *text, const char *path, Section *section, GError **error) {
    bool inside = false;
    g_autofree char *outer = NULL;
    size_t outer_indent = 0;
    unsigned number = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        number++;
        size_t indent = strspn(line, " \t");
        line = g_strstrip(line);
        if (!*line || *line == '#' || *line == ';')
            continue;
        if (*line == '[' && strchr(line, ']')) {
            *strchr(line, ']') = '\0';
            inside = header_matches(g_strstrip(line + 1), section);
            section->found |= inside;
            g_clear_pointer(&outer, g_free);
            continue;
        }
        if (!inside)
            continue;
        char *separator = strpbrk(line, "=:");
        /* The line itself is not shown, as it may hold a secret. */
        if (!separator)
            return error_set(error, EINVAL, "line %u of '%s' is not 'name = value'", number, path);
        *separator = '\0';
        g_autofree char *name = g_ascii_strdown(g_strchomp(line), -1);
        const char *value = g_strchug(separator + 1);
        bool nested = outer && indent > outer_indent;
        g_hash_table_insert(section->settings,
                            nested ? g_strconcat(outer, ".", name, NULL) : g_strdup(name),
                            g_strdup(value));
        if (!nested) {
            g_free(outer);
            outer = *value ? NULL : g_strdup(name);
            outer_indent = indent;
        }
    }
    return true;
}

static bool read_section(const char *variable, const char *usual_name, Section *section,
                         GError **error) {
    const char *given = environment_get(variable);
    g_autofree char *path = !given ? g_build_filename(g_get_home_dir(), ".aws", usual_name, NULL)
                            : g_str_has_prefix(given, "~/")
                                ? g_build_filename(g_get_home_dir(), given + 2, NULL)
                                : g_strdup(given);
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return true;
    if (info.st_size > LARGEST_FILE_BYTES)
        return error_set(error, EFBIG, "'%s' is over 16 MiB, so it is no AWS settings file", path);
    g_autofree char *text = NULL;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, error))
        return false;
    if (strlen(text) != length)
        return error_set(error, EINVAL, "'%s' is not UTF-8 text; save it as that", path);
    return parse(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
                 path, section, error);
}

Profile *profile_load(const char *name, GError **error) {
    name = name ? name : environment_get("AWS_PROFILE");
    name = name ? name : environment_get("AWS_DEFAULT_PROFILE");
    name = name ? name : "default";
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Section config = {"profile", name, settings, false}, keys = {NULL, name, settings, false};
    if (!read_section("AWS_CONFIG_FILE", "config", &config, error))
        return NULL;
    g_autofree char *services_name = g_strdup(profile_get(settings, "services"));
    Section services = {"services", services_name, settings, false};
    if (services_name && !read_section("AWS_CONFIG_FILE", "config", &services, error))
        return NULL;
    /* Keys in the credentials file replace those of the config file as a set. */
    g_autoptr(GHashTable) overrides = keys.settings =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!read_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", &keys, error))
        return NULL;
    if (profile_get(overrides, "aws_access_key_id")) {
        g_hash_table_remove(settings, "aws_secret_access_key");
        g_hash_table_remove(settings, "aws_session_token");
        g_hash_table_insert(settings, g_strdup(KEYS_IN_CREDENTIALS_FILE), g_strdup("yes"));
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, overrides);
    for (void *setting, *value; g_hash_table_iter_next(&each, &setting, &value);)
        g_hash_table_insert(settings, g_strdup(setting), g_strdup(value));

    if (!config.found && !keys.found && !g_str_equal(name, "default")) {
        error_set(error, ENOENT, "there is no AWS profile '%s' in the config or credentials file",
                  name);
        return NULL;
    }
    return g_steal_pointer(&settings);
}
