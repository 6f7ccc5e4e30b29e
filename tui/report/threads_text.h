/* Threads and lines of code, in the report for people. */
#ifndef DSTOP_TUI_REPORT_THREADS_TEXT_H
#define DSTOP_TUI_REPORT_THREADS_TEXT_H

#include "model/trace/trace.h"

/* "app.py:42  y = model(x).cpu()", after `lead`. Nothing where the source cannot be read. */
void threads_text_source(const char *lead, const struct trace *trace, uint32_t site);
/* The table of states. Nothing where none were recorded. */
void threads_text_table(const struct trace *trace, struct span span);

#endif
