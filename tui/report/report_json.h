/* The report for scripts. */
#ifndef DSTOP_TUI_REPORT_REPORT_JSON_H
#define DSTOP_TUI_REPORT_REPORT_JSON_H

#include "tui/report/report_data.h"

bool report_json(const struct report *report, struct error *error);

#endif
