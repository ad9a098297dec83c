#include "tools/commands.h"
#include "tools/mountpoint.h"
#include "tools/status/channel.h"
#include "tools/status/show.h"

Status command_status(const Options *options, GError **error) {
    if (options->json && options->prometheus) {
        error_set(error, EINVAL, "--json and --prometheus exclude each other");
        return STATUS_USAGE;
    }
    g_autofree char *mountpoint = mountpoint_resolve(options->arguments->pdata[0]);
    g_autofree char *text = channel_ask(mountpoint, error);
    if (!text)
        return STATUS_FAILED;
    g_autoptr(cJSON) status = cJSON_Parse(text);
    if (!status) {
        error_set(error, EIO, "the daemon of '%s' gave no status; is it ending?", mountpoint);
        return STATUS_FAILED;
    }
    (options->json ? json_print : options->prometheus ? show_as_metrics : show_as_text)(status);
    return STATUS_DONE;
}
