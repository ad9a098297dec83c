#include "tools/help.h"

#define OPTION_LINE "  %-27s %s\n"

void help_list_commands(FILE *out) {
    fputs("Usage: hourfs COMMAND [OPTION...] ARGUMENT...\n\n", out);
    for (const Command *command = commands; command->name; command++)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fprintf(out, "\nExample: %s\n", commands->example);
    fputs("'hourfs help COMMAND' shows a command's options, and 'man hourfs' the manual.\n", out);
}

static void print_option(const Option *option) {
    g_autoptr(GString) usage = g_string_new(NULL);
    g_autoptr(GString) help = g_string_new(option->help);
    if (option->letter)
        g_string_printf(usage, "-%c, ", option->letter);
    g_string_append_printf(usage, "--%s %s", option->name,
                           option->placeholder ? option->placeholder : "");
    if (option->initial)
        g_string_append_printf(help, " [%s]", option->initial);
    printf(OPTION_LINE, usage->str, help->str);
}

void help_explain(const Command *command) {
    printf("Usage: hourfs %s [OPTION...] %s\n%s\n\n", command->name, command->arguments,
           command->summary);
    for (const Option *option = NULL; (option = options_next(command->bit, option));)
        print_option(option);
    if (command->bit == FOR_MOUNT)
        printf(OPTION_LINE, "-o " MOUNT_LIST_PLACEHOLDER, MOUNT_LIST_HELP);
    printf("\nExample: %s\n'man hourfs-%s' has more.\n", command->example, command->name);
}
