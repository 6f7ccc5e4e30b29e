/* The pids after -p, which often come straight from pgrep. */
#ifndef DSTOP_TUI_CLI_PID_LIST_H
#define DSTOP_TUI_CLI_PID_LIST_H

#include "tui/cli/options.h"

/* Drops repeats, and what was not meant: a process that has ended, and dstop with the shell that
 * started it. Says so on standard error. Fails if that shell is all there is; pids that have all
 * ended stay, for the command to refuse. */
bool pid_list_sift(struct options *options, struct error *error);
/* Whether one of a process's ancestors is in the list, and so brings it along. */
bool pid_list_covers(const struct options *options, int32_t pid);

#endif
