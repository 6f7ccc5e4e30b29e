/* The answer, the health table and the warning above the timeline. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_BANNER_H
#define DSTOP_TUI_VIEWER_TIMELINE_BANNER_H

#include "tui/viewer/state/state.h"

/* From row `y`; returns the row after it. */
int banner_draw(struct viewer *viewer, struct grid *grid, int y);
/* The verdict's name in capitals, on its colour. `gpu` is the one that it is about, or NULL. */
void banner_badge(struct pen *pen, enum verdict verdict, const struct gpu_result *gpu);
/* Advice stands out when it offers something. */
enum style banner_advice_style(const struct gpu_result *gpu);
/* The bottleneck's kind where that is the headline; otherwise, that no GPU work was seen. */
void banner_limit_badge(struct pen *pen, const struct trace *trace, const struct analysis *analysis,
                        const struct stages *stages);

#endif
