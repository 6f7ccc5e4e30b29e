/* dstop run: becomes the command, so that systemd and Docker see only that. */
#include <stdio.h>

#include "capture/session/launch.h"
#include "tui/cli/command.h"

static enum status run(const struct options *options, struct error *error)
{
    if (!options->command) {
        error_set(error, "run needs -- and a command");
        return STATUS_USAGE;
    }
    bool preload = launch_may_preload(error);
    if (!preload)
        fprintf(stderr, "dstop: the command runs without the agent: %s\n", error->text);
    launch_exec(options->command, preload, error);
    return STATUS_FAILED;
}

const struct command command_run = {
    "run",
    "-- COMMAND...",
    "become COMMAND, with a sleeping agent in it and all its descendants",
    OPTIONS_COMMAND,
    0,
    run};
