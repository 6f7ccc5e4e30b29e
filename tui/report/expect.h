/* Holds a report against --expect and --expect-rate. */
#ifndef DSTOP_TUI_REPORT_EXPECT_H
#define DSTOP_TUI_REPORT_EXPECT_H

#include "tui/cli/options.h"
#include "tui/report/report_data.h"

/* Writes a line on standard error for each expectation that is not met. */
bool expect_met(const struct report *report, const struct options *options);

#endif
