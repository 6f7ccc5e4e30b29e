/* What the counters, residency and engines' jobs show, in the report for people. */
#ifndef DSTOP_TUI_REPORT_HARDWARE_TEXT_H
#define DSTOP_TUI_REPORT_HARDWARE_TEXT_H

#include "tui/report/report_data.h"

/* A GPU's lines, among those of its use. */
void hardware_text_counters(const struct gpu_result *gpu);
/* The table of its models and kernels that have figures of their own. */
void hardware_text_owners(const struct trace *trace, const struct gpu_result *gpu);
/* The parts that need no kernels. */
void hardware_text_print(const struct report *report);

#endif
