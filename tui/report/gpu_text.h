/* One GPU's part of the text report. */
#ifndef DSTOP_TUI_REPORT_GPU_TEXT_H
#define DSTOP_TUI_REPORT_GPU_TEXT_H

#include "tui/report/report_data.h"

void gpu_text_print(const struct report *report, const struct gpu_result *gpu);

#endif
