/* Reads a command line by the table of options. */
#include "fs/fs.h"
#include "tools/options.h"
#include "tools/suggestion.h"

/* The value is left out of the message, as it may be a secret. */
static bool refuse(CommandBit command, const char *word, bool in_list, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (in_list)
        g_strv_builder_add_many(builder, "allow_other", "allow_root", "auto_unmount",
                                "default_permissions", "noexec", "noatime", NULL);
    for (const Option *option = NULL; (option = options_next(command, option));) {
        g_autofree char *name = in_list ? options_name_in_list(option) : g_strdup(option->name);
        g_strv_builder_add(builder, name);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    g_autofree char *hint =
        suggestion_for(typed + strspn(typed, "-"), (const char **)names, in_list ? "" : "--");
    return error_set(error, EINVAL, "unknown %soption '%s'%s", in_list ? "mount " : "", typed,
                     hint);
}

static bool set_number(const Option *option, const char *value, uint64_t *field, GError **error) {
    const Quantity *quantity = option->quantity;
    uint64_t lowest = 0, highest = 0;
    quantity_parse(quantity, option->lowest, &lowest);
    quantity_parse(quantity, option->highest, &highest);
    if (!quantity_parse(quantity, value, field))
        return error_set(error, EINVAL, "--%s takes %s, not '%s'", option->name, quantity->example,
                         value);
    return (*field >= lowest && *field <= highest) ||
           error_set(error, EINVAL, "--%s must be from %s to %s, not '%s'", option->name,
                     option->lowest, option->highest, value);
}

static bool set(Options *options, const Option *option, const char *value, GError **error) {
    void *field = (char *)options + option->field;
    if (!option->placeholder) {
        *(bool *)field = true;
        return !value || error_set(error, EINVAL, "--%s takes no value", option->name);
    }
    if (!value || !*value)
        return error_set(error, EINVAL, "--%s needs a value: %s", option->name,
                         option->placeholder);
    if (option->quantity)
        return set_number(option, value, field, error);
    *(const char **)field = g_string_chunk_insert(options->strings, value);
    return true;
}

/* Splits NAME[=VALUE], and spells the name as the table does. */
static char *split(const char *word, const char **value) {
    const char *equals = strchr(word, '=');
    *value = equals ? equals + 1 : NULL;
    return g_strdelimit(g_strndup(word, strcspn(word, "=")), "_", '-');
}

static bool parse_mount_list(Options *options, const char *list, GError **error) {
    if (!list)
        return error_set(error, EINVAL, "-o needs a list of options");
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    for (char **word = words; *word; word++) {
        const char *value;
        g_autofree char *name = split(g_str_equal(*word, "ro") ? "read-only" : *word, &value);
        const Option *option = options_find(FOR_MOUNT, name, 0);
        if (option && !set(options, option, value, error))
            return false;
        if (option || !**word)
            continue;
        if (!session_takes_option(*word))
            return refuse(FOR_MOUNT, *word, true, error);
        g_ptr_array_add(options->fuse_options, g_string_chunk_insert(options->strings, *word));
    }
    return true;
}

/* Moves `words` past what it uses. */
static bool parse_option(Options *options, CommandBit command, char ***words, GError **error) {
    const char *word = *(*words)++, *value = NULL;
    if (word[1] == 'o' && command == FOR_MOUNT)
        return parse_mount_list(options, word[2] ? word + 2 : **words ? *(*words)++ : NULL, error);
    g_autofree char *name = word[1] == '-' ? split(word + 2, &value) : NULL;
    const Option *option = name || !word[2] ? options_find(command, name, word[1]) : NULL;
    if (!option)
        return refuse(command, word, false, error);
    if (option->placeholder && !value && **words && !g_str_has_prefix(**words, "--"))
        value = *(*words)++;
    return set(options, option, value, error);
}

bool options_parse(Options *options, CommandBit command, char **words, GError **error) {
    *options = (Options){.command = command,
                         .arguments = g_ptr_array_new(),
                         .fuse_options = g_ptr_array_new(),
                         .strings = g_string_chunk_new(256)};
    for (const Option *option = NULL; (option = options_next(~0U, option));)
        if (option->initial)
            set(options, option, option->initial, NULL);
        else if (option->quantity)
            *(uint64_t *)(void *)((char *)options + option->field) = UNSET;

    for (bool ended = false; *words;) {
        if (ended || **words != '-' || !(*words)[1]) {
            g_ptr_array_add(options->arguments, *words++);
        } else if (g_str_equal(*words, "--")) {
            ended = true;
            words++;
        } else if (!parse_option(options, command, &words, error)) {
            return false;
        }
    }
    g_ptr_array_add(options->fuse_options, NULL);
    return true;
}

void options_clear(Options *options) {
    g_clear_pointer(&options->arguments, g_ptr_array_unref);
    g_clear_pointer(&options->fuse_options, g_ptr_array_unref);
    g_clear_pointer(&options->strings, g_string_chunk_free);
}

bool options_pattern(const char *option, const char *text, GRegex **pattern, GError **error) {
    g_autoptr(GError) failure = NULL;
    /* Raw, as names need not be UTF-8. */
    *pattern =
        text ? g_regex_new(text, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY, 0, &failure)
             : NULL;
    return !failure || error_set(error, EINVAL,
                                 "%s takes a regular expression such as '\\.csv$', not a glob: %s",
                                 option, failure->message);
}
