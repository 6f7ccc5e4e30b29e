/* dstop diff for people, on standard output. */
#ifndef DSTOP_TUI_REPORT_DIFF_TEXT_H
#define DSTOP_TUI_REPORT_DIFF_TEXT_H

#include "model/analysis/diff/diff.h"

void diff_text(const struct diff *diff);

#endif
