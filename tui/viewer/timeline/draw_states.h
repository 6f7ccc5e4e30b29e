/* Paints a thread's state row. A cell shows how much of its column the thread ran. Each stretch of
 * columns with the same main wait carries that wait's name, or else its first letter. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_STATES_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_STATES_H

#include "tui/viewer/timeline/canvas.h"

/* Returns the running share, for the gutter. */
struct units_text draw_states(struct canvas *canvas);
/* "running", "GIL", "I/O". No two waits begin with the same letter, in the same case. */
const char *draw_states_word(enum run_state state);

#endif
