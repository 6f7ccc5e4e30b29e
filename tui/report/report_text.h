/* The report for people. */
#ifndef DSTOP_TUI_REPORT_REPORT_TEXT_H
#define DSTOP_TUI_REPORT_REPORT_TEXT_H

#include "tui/report/report_data.h"

void report_text(const struct report *report);

#endif
