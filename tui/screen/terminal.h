/* The real terminal: the only user of ncurses. At most one is open at a time. */
#ifndef DSTOP_TUI_SCREEN_TERMINAL_H
#define DSTOP_TUI_SCREEN_TERMINAL_H

#include "tui/cli/options.h"
#include "tui/screen/grid.h"
#include "tui/screen/key_event.h"

struct terminal;

/* Whether standard input and output are a terminal that can be drawn on. */
bool terminal_present(void);
/* `may_suspend` lets Ctrl-Z stop dstop. */
struct terminal *terminal_open(const struct options *options, bool may_suspend,
                               struct error *error);
void terminal_close(struct terminal *terminal);

/* Waits until there is input, a new size, an ending signal, or room for a frame that
 * terminal_begin refused; but no longer than `timeout_ns`. */
void terminal_wait(struct terminal *terminal, int64_t timeout_ns);
/* The next key event that has arrived, or INPUT_NONE. After a resize it gives INPUT_REDRAW. */
struct key_event terminal_next(struct terminal *terminal);
/* It hung up, or a signal asked dstop to end. */
bool terminal_ended(const struct terminal *terminal);

/* A blank grid for the next frame, or NULL while the link is still busy with the last: frames never
 * queue. One that no key asked for is also held to a budget of bytes a second. */
struct grid *terminal_begin(struct terminal *terminal, bool asked);
/* Sends what has changed. */
void terminal_show(struct terminal *terminal);

#endif
