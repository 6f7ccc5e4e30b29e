/* The report as text for people, on standard output. */
#ifndef DSTOP_TUI_REPORT_H
#define DSTOP_TUI_REPORT_H

#include "tui/command.h"

/* Analyses the trace's window and prints it. Honours --model, --json and --expect. */
enum status report_print(const struct trace *trace, const struct options *options,
                         struct error *error);

#endif
