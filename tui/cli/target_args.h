/* Turns the command line's TARGET and switches into a session. */
#ifndef DSTOP_TUI_CLI_TARGET_ARGS_H
#define DSTOP_TUI_CLI_TARGET_ARGS_H

#include "capture/session/session.h"
#include "tui/cli/options.h"

/* Whether the command line chose anything to record. */
bool target_args_given(const struct options *options);
/* Opens a session on `pid` if that is not 0, else on what the command line chose, else on the only
 * pipeline. `base` gives output_fd and name_budget_bytes; the rest is filled in. */
struct session *target_args_open(const struct options *options, int32_t pid,
                                 struct session_options base, struct error *error);

#endif
