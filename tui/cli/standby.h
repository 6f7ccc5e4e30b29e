/* The wait of dstop record --when: it keeps the last seconds in memory until the condition is met,
 * and then saves those around it. */
#ifndef DSTOP_TUI_CLI_STANDBY_H
#define DSTOP_TUI_CLI_STANDBY_H

#include <signal.h>

#include "capture/session/session.h"
#include "tui/cli/destination.h"

enum {
    STANDBY_NAMES_BYTES = 32 << 20
};

/* The session has started, and is stopped on return. `stop` ends the wait once it is set. With
 * STATUS_UNEXPECTED nothing came, and nothing was written. */
enum status standby_run(struct session *session, struct trace *trace, const struct options *options,
                        struct destination *destination, const volatile sig_atomic_t *stop,
                        struct error *error);

#endif
