/* Run by the build: writes the man pages of one section, 1 or 8, into a folder. */
#include <stdio.h>

#include "tools/commands.h"
#include "tools/manual/roff.h"
#include "tools/manual/surroundings.h"

#define UNITS "Sizes take K, M, G and T, in powers of 1024. Times take ms, s, m and h."

static const Command overview = {
    .bit = (CommandBit)~0U,
    .summary = "mount S3 and SFTP, and file what is copied in by the hour",
    .example = "hourfs mount s3://lake /mnt/lake\n cp orders.csv /mnt/lake/\n ls /mnt/lake/.now/\n"
               " hourfs unmount /mnt/lake",
    .description =
        "hourfs mounts S3 as a folder. What is copied in is streamed into the hour partitions that "
        "Athena, Glue and Spark expect. It also mounts SFTP servers, moves their drop folders into "
        "S3, and feeds what lands there to Redshift, PostgreSQL or any command.\n"
        "Data goes to stdout, and messages to stderr. A mount in the background logs to syslog.",
};

static const Command helper = {
    .bit = FOR_MOUNT,
    .summary = "mount hourfs from fstab or with mount -t",
    .example = "mount -t hourfs s3://lake /mnt/lake -o allow_other,part_size=16M",
    .description =
        "mount(8) runs this for the type hourfs, and it runs hourfs-mount(1). SOURCE is a URL, or "
        "for a bridge several NAME=URL joined by commas. The mount is nosuid and nodev unless the "
        "options say otherwise.\n"
        "Options that are meant for mount(8) or systemd, such as _netdev, nofail, noauto, user and "
        "x-*, are passed over. -f mounts nothing; -s, -n and -v have no effect. There is no "
        "remount.\n"
        "At boot there are no variables and no terminal, so keys come from root's ~/.aws and "
        "~/.ssh, from an instance's role, or from the files that the options name.\n"
        "Given _netdev, umount(8) runs hourfs-unmount(1), so it waits for uploads and names what "
        "was not stored. Otherwise, or with -l, it may return while the daemon finishes them.",
    .failure = "The source or the mount point cannot be used.",
    .more_examples = "In /etc/fstab:\n"
                     " s3://lake /mnt/lake hourfs _netdev,allow_other 0 0\n"
                     " in=sftp://partner,lake=s3://lake /mnt/bridge hourfs _netdev 0 0",
};

static void add_option(GString *page, const Option *option, bool in_list) {
    g_autofree char *name = in_list ? options_name_in_list(option) : g_strdup(option->name);
    g_autoptr(GString) term = g_string_new(NULL);
    if (option->letter && !in_list)
        g_string_printf(term, "-%c, ", option->letter);
    g_string_append_printf(term, "%s%s", in_list ? "" : "--", name);
    if (option->placeholder)
        g_string_append_c(term, in_list ? '=' : ' ');
    g_autoptr(GString) text = g_string_new(option->help);
    if (option->lowest)
        g_string_append_printf(text, "; from %s to %s", option->lowest, option->highest);
    if (option->initial)
        g_string_append_printf(text, " (default: %s)", option->initial);
    roff_item(page, term->str, option->placeholder, text->str);
}

static void add_surroundings(GString *page, const char *title, const Surrounding *rows,
                             CommandBit command) {
    for (; rows->name; rows++) {
        if (rows->option && !options_find(command, rows->option, 0))
            continue;
        if (title)
            roff_section(page, g_steal_pointer(&title), NULL);
        roff_item(page, rows->name, NULL, rows->text);
    }
}

static GString *begin(const char *name, int section, const Command *about, const char *synopsis) {
    GString *page = roff_begin(name, section, about->summary);
    roff_section(page, "SYNOPSIS", synopsis);
    roff_section(page, "DESCRIPTION", about->description ? about->description : about->summary);
    return page;
}

static void finish(GString *page, const Command *about, const char *see_also) {
    roff_section(page, "EXIT STATUS", NULL);
    roff_item(page, "0", NULL, "Done.");
    roff_item(page, "1", NULL, about->failure ? about->failure : "It failed, in whole or in part.");
    roff_item(page, "2", NULL, "The command line is wrong.");
    add_surroundings(page, "ENVIRONMENT", manual_variables, about->bit);
    add_surroundings(page, "FILES", manual_files, about->bit);
    g_autofree char *example = g_strconcat(" ", about->example, NULL);
    roff_section(page, "EXAMPLES", example);
    roff_text(page, about->more_examples);
    g_autoptr(GString) others = g_string_new(about == &overview ? "" : "hourfs(1), ");
    for (const Command *command = commands; command->name; command++)
        if (command != about)
            g_string_append_printf(others, "hourfs-%s(1), ", command->name);
    roff_section(page, "SEE ALSO", g_string_append(others, see_also)->str);
}

static GString *command_page(const Command *command, const char *name) {
    g_autofree char *synopsis =
        g_strdup_printf("hourfs %s [OPTION...] %s", command->name, command->arguments);
    GString *page = begin(name, 1, command, synopsis);
    roff_section(page, "OPTIONS", options_find(command->bit, "memory", 0) ? UNITS : NULL);
    for (const Option *option = NULL; (option = options_next(command->bit, option));)
        add_option(page, option, false);
    if (command->bit == FOR_MOUNT)
        roff_item(page, "-o ", MOUNT_LIST_PLACEHOLDER, MOUNT_LIST_HELP);
    finish(page, command, "mount.hourfs(8)");
    return page;
}

static GString *overview_page(void) {
    GString *page = begin("hourfs", 1, &overview,
                          "hourfs COMMAND [OPTION...] ARGUMENT...\n"
                          "hourfs help [COMMAND]\nhourfs --version");
    roff_section(page, "COMMANDS", NULL);
    for (const Command *command = commands; command->name; command++) {
        g_autofree char *term = g_strconcat(command->name, " ", NULL);
        roff_item(page, term, command->arguments, command->summary);
    }
    finish(page, &overview, "mount.hourfs(8)");
    return page;
}

static GString *helper_page(void) {
    GString *page = begin("mount.hourfs", 8, &helper,
                          "mount.hourfs SOURCE MOUNTPOINT [-sfnv] [-o " MOUNT_LIST_PLACEHOLDER "]");
    roff_section(page, "OPTIONS", "Those of mount.fuse3(8), such as allow_other, work too. " UNITS);
    for (const Option *option = NULL; (option = options_next(FOR_MOUNT, option));)
        add_option(page, option, true);
    finish(page, &helper, "fstab(5), mount(8), systemd.mount(5)");
    return page;
}

/* Takes `page`. */
static bool save(GString *page, const char *folder, const char *name, int section, GError **error) {
    g_autofree char *text = g_string_free(page, false);
    g_autofree char *path = g_strdup_printf("%s/%s.%d", folder, name, section);
    return g_file_set_contents(path, text, -1, error);
}

static bool save_section(const char *section, const char *folder, GError **error) {
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return error_from_errno(error, "cannot make '%s'", folder);
    if (g_str_equal(section, "8"))
        return save(helper_page(), folder, "mount.hourfs", 8, error);
    for (const Command *command = commands; command->name; command++) {
        g_autofree char *name = g_strconcat("hourfs-", command->name, NULL);
        if (!save(command_page(command, name), folder, name, 1, error))
            return false;
    }
    return save(overview_page(), folder, "hourfs", 1, error);
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    if (argc == 3 && save_section(argv[1], argv[2], &error))
        return STATUS_DONE;
    fprintf(stderr, "%s\n", error ? error->message : "usage: manual SECTION FOLDER");
    return STATUS_FAILED;
}
