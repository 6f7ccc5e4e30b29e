/* The parts of the Verdict view that come from counters, residency and engines' jobs. */
#ifndef DSTOP_TUI_VIEWER_PAGES_VERDICT_HARDWARE_H
#define DSTOP_TUI_VIEWER_PAGES_VERDICT_HARDWARE_H

#include "model/analysis/results/results.h"
#include "tui/viewer/pages/pages.h"

void verdict_hardware_counters(struct page *page, const struct trace *trace,
                               const struct gpu_result *gpu);
/* The parts that need no kernels. */
void verdict_hardware_write(struct page *page, const struct trace *trace,
                            const struct analysis *analysis);

#endif
