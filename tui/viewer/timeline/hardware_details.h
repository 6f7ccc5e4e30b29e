/* The details that come from meters, counters, residency and the engines' jobs. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_HARDWARE_DETAILS_H
#define DSTOP_TUI_VIEWER_TIMELINE_HARDWARE_DETAILS_H

#include "tui/viewer/timeline/sheet.h"

/* The whole sheet, for a slice of a lane that a meter owns. */
void hardware_details_slice(struct sheet *sheet, struct placed at);
/* A kernel's or graph's length without other contexts' turns, and its counters. */
void hardware_details_kernel(struct sheet *sheet, uint32_t stream, struct slice kernel);
/* The counters and the holders of the GPU that the chosen row is about. */
void hardware_details_span(struct sheet *sheet, struct span span);

#endif
