/* The output of a command that live mode started. It goes to a file, never a pipe, so the command
 * is neither held up by a slow terminal nor killed when dstop leaves. */
#ifndef DSTOP_TUI_LIVE_CONSOLE_H
#define DSTOP_TUI_LIVE_CONSOLE_H

#include "model/base/error.h"

struct console;

/* With `keep` the file stays, whole; otherwise it has no name and holds only the last lines. */
struct console *console_open(bool keep, struct error *error);
void console_close(struct console *console);
int console_descriptor(const struct console *console);
const char *console_path(const struct console *console);
/* The last lines, without colour codes. Good until the next call. */
const char *console_text(struct console *console);

#endif
