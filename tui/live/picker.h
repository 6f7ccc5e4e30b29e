/* The list of running pipelines that dstop opens with. Nothing is entered until one is chosen. */
#ifndef DSTOP_TUI_LIVE_PICKER_H
#define DSTOP_TUI_LIVE_PICKER_H

#include "tui/cli/options.h"
#include "tui/screen/terminal.h"

/* The chosen pipeline's pid, or 0 when the user left. `complaint` says why the last choice could
 * not be entered, or is empty. */
int32_t picker_run(struct terminal *terminal, const struct options *options, const char *complaint);

#endif
