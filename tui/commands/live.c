/* dstop live, or dstop alone: the rolling timeline. */
#include <stdlib.h>
#include <string.h>

#include "capture/session/launch.h"
#include "model/base/text.h"
#include "tui/cli/command.h"
#include "tui/cli/target_args.h"
#include "tui/live/picker.h"
#include "tui/live/watch.h"

static struct session *open_session(const struct options *options, int32_t pid,
                                    const struct console *output, struct error *error)
{
    struct session_options base = {.output_fd = output ? console_descriptor(output) : -1,
                                   .name_budget_bytes = watch_memory_bytes(options) / 4};
    return target_args_open(options, pid, base, error);
}

/* A pipeline that cannot be entered leads back to the list, with the reason. */
static enum status run_picked(const struct options *options, FILE *parting, struct error *error)
{
    struct terminal *terminal = terminal_open(options, false, error);
    struct error complaint = {""};
    for (int32_t pid; terminal && (pid = picker_run(terminal, options, complaint.text)) != 0;) {
        struct session *session = open_session(options, pid, NULL, &complaint);
        bool done = session &&
                    watch_run(terminal, session, NULL, options, parting, &complaint) == STATUS_DONE;
        if (session)
            session_close(session);
        if (done)
            break;
    }
    terminal_close(terminal);
    return terminal ? STATUS_DONE : STATUS_FAILED;
}

/* Where the viewer never opened, the command's output would be lost with it. */
static void repeat_output(struct console *output)
{
    const char *text = console_text(output);
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        char line[1024], clean[2048];
        length = strcspn(text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, text);
        fprintf(stderr, "%s\n", text_clean(line, clean, sizeof clean));
    }
}

static enum status run_given(const struct options *options, FILE *parting, struct error *error)
{
    struct console *output = options->command ? console_open(options->keep, error) : NULL;
    struct session *session =
        output || !options->command ? open_session(options, 0, output, error) : NULL;
    struct terminal *terminal = session ? terminal_open(options, false, error) : NULL;
    enum status status =
        terminal ? watch_run(terminal, session, output, options, parting, error) : STATUS_FAILED;
    terminal_close(terminal);
    if (session)
        session_close(session);
    if (status == STATUS_FAILED && output)
        repeat_output(output);
    char path[1024];
    if (session && output && options->keep)
        fprintf(stderr, "dstop: the command's output goes on in %s\n",
                text_clean(console_path(output), path, sizeof path));
    console_close(output);
    return status;
}

static enum status run(const struct options *options, struct error *error)
{
    if (!terminal_present()) {
        error_set(error, "live mode needs a terminal. Over SSH use ssh -t, and in Docker -it; or "
                         "run: dstop record");
        return STATUS_FAILED;
    }
    launch_keep_signals();
    char *text = NULL;
    size_t length = 0;
    FILE *parting = open_memstream(&text, &length);
    if (!parting) {
        error_set(error, "out of memory");
        return STATUS_FAILED;
    }
    enum status status =
        (target_args_given(options) ? run_given : run_picked)(options, parting, error);
    fclose(parting);
    fputs(text ? text : "", stderr);
    free(text);
    return status;
}

const struct command command_live = {
    "live",
    "[TARGET]",
    "a rolling timeline; with no TARGET, choose from the running pipelines",
    OPTIONS_TARGET | OPTIONS_PID | OPTIONS_COMMAND | OPTIONS_LIVE | OPTIONS_MEMORY | OPTIONS_MODEL |
        OPTIONS_SCREEN,
    0,
    run,
};
