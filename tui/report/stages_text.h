/* The bottleneck and the stages in the text report. */
#ifndef DSTOP_TUI_REPORT_STAGES_TEXT_H
#define DSTOP_TUI_REPORT_STAGES_TEXT_H

#include "tui/report/report_data.h"

void stages_text_print(const struct report *report);

#endif
