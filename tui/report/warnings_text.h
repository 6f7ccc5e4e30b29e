/* The warnings of the text report. */
#ifndef DSTOP_TUI_REPORT_WARNINGS_TEXT_H
#define DSTOP_TUI_REPORT_WARNINGS_TEXT_H

#include "tui/report/report_data.h"

/* Prints nothing where there is none that the rest of the report does not give. */
void warnings_text_print(const struct report *report);

#endif
