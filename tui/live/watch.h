/* Live mode on one session: takes its events, bounds their memory, and runs the viewer on them. */
#ifndef DSTOP_TUI_LIVE_WATCH_H
#define DSTOP_TUI_LIVE_WATCH_H

#include <stdio.h>

#include "capture/session/session.h"
#include "tui/cli/command.h"
#include "tui/live/console.h"
#include "tui/screen/terminal.h"

/* --memory, or 128 MiB. */
uint64_t watch_memory_bytes(const struct options *options);
/* Starts the session, and stops it before it returns. `output` may be NULL. `parting` gets what
 * the user must still be told once the screen is gone. */
enum status watch_run(struct terminal *terminal, struct session *session, struct console *output,
                      const struct options *options, FILE *parting, struct error *error);

#endif
