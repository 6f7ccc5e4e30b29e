/* Starts a command under a sleeping agent, and ends it with all its descendants. */
#ifndef DSTOP_CAPTURE_SESSION_LAUNCH_H
#define DSTOP_CAPTURE_SESSION_LAUNCH_H

#include <stdint.h>

#include "model/base/error.h"

/* Remembers which signals dstop was started with ignored or blocked, for a command to inherit.
 * Call it before anything changes them. */
void launch_keep_signals(void);
/* Whether a command can be given the agent. If not, the error says why. */
bool launch_may_preload(struct error *error);
/* Becomes the command; returns only on failure. */
bool launch_exec(char **command, bool preload, struct error *error);

struct launch;

/* With `eager_sources`, which are wire_source bits, the agents record from their first event. */
struct launch *launch_open(char **command, int output_fd, bool keep, uint32_t eager_sources,
                           struct error *error);
/* Processes that start from now on no longer record by themselves. */
void launch_end_window(struct launch *launch);
/* The process that adopts the command's orphans: everything below it belongs to the command. */
int32_t launch_keeper(const struct launch *launch);
/* How a process that the keeper reaped ended, as wait gives it; -1 when that is not known. */
int launch_status(struct launch *launch, int32_t pid);
/* Unless the command is kept: SIGTERM, and SIGKILL after 3 s. */
void launch_close(struct launch *launch);

#endif
