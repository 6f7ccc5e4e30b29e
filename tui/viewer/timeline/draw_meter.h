/* Paints a meter's row, and words its readings. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_METER_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_METER_H

#include "tui/viewer/timeline/canvas.h"

/* Returns the mean reading, for the gutter. */
struct units_text draw_meter(struct canvas *canvas);
/* The meter's reading at that time, with its unit; a dash where it has none. */
struct units_text draw_meter_reading(const struct viewer *viewer, uint32_t meter, int64_t time_ns);

#endif
