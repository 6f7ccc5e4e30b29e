/* The one viewer, for files and for live mode: keys in, grids out. It knows no terminal. */
#ifndef DSTOP_TUI_VIEWER_VIEWER_H
#define DSTOP_TUI_VIEWER_VIEWER_H

#include "model/trace/forget.h"
#include "tui/cli/options.h"
#include "tui/screen/grid.h"
#include "tui/screen/key_event.h"
#include "tui/viewer/state/mode.h"

struct viewer;

/* Everything is lent. NULL when memory runs out. */
struct viewer *viewer_open(const struct trace *trace, const char *title, enum viewer_mode mode,
                           const struct options *options);
/* False if a thread still reads the trace, which must then be left open. */
bool viewer_close(struct viewer *viewer);
/* Call it at first, and after every commit or trim. False when memory runs out. */
bool viewer_update(struct viewer *viewer, struct viewer_news news);
/* Renumbering has the analysis run again. False while live mode cannot afford that. */
bool viewer_can_renumber(const struct viewer *viewer);
/* After forget_ended, and before viewer_update. False when memory runs out. */
bool viewer_renumber(struct viewer *viewer, const struct renumbering *renumbering);
void viewer_draw(struct viewer *viewer, struct grid *grid);
/* Whether to draw again soon although nothing has happened. */
bool viewer_waiting(const struct viewer *viewer);
/* Takes a short step of a long search, and says whether it took one. If so, call it again soon. */
bool viewer_work(struct viewer *viewer);
/* Keys work on the screen last drawn. */
enum viewer_request viewer_press(struct viewer *viewer, struct key_event event);
/* False when there is no view of that name. */
bool viewer_choose(struct viewer *viewer, const char *name, struct error *error);
/* Shown in place of the key bar until the next key. */
void viewer_say(struct viewer *viewer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* What the save key means: the marked time, or else all that can be looked at. */
struct span viewer_span_to_save(const struct viewer *viewer);
/* Why --when cannot be waited for; NULL while it can. Not yet sanitised. */
const char *viewer_refusal(const struct viewer *viewer);
bool viewer_frozen(const struct viewer *viewer);
size_t viewer_memory_bytes(const struct viewer *viewer);

#endif
