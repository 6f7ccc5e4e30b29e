/* dstop diff for scripts, on standard output. */
#ifndef DSTOP_TUI_REPORT_DIFF_JSON_H
#define DSTOP_TUI_REPORT_DIFF_JSON_H

#include "model/analysis/diff/diff.h"

bool diff_json(const struct diff *diff, struct error *error);

#endif
