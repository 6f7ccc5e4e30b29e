/* The report, on standard output. */
#ifndef DSTOP_TUI_REPORT_REPORT_H
#define DSTOP_TUI_REPORT_REPORT_H

#include "model/analysis/verdict/analysis.h"
#include "tui/cli/command.h"

/* Analyses the trace's window and prints it. Honours --model, --json and the expectations. */
enum status report_print(const struct trace *trace, const struct options *options,
                         struct error *error);
/* --from, --to and --model. */
struct analysis_options report_options(const struct trace *trace, const struct options *options);

#endif
