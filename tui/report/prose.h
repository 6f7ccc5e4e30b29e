/* Plain text for people on standard output: wrapped paragraphs and table cells. Everything that
 * passes through is sanitised. */
#ifndef DSTOP_TUI_REPORT_PROSE_H
#define DSTOP_TUI_REPORT_PROSE_H

#include <stddef.h>

#include "model/base/units.h"

int prose_line_columns(void);
/* Of the text once it is sanitised. */
int prose_width(const char *text);
/* Wraps to 80 columns, or to a wider terminal. `lead` begins the first line, and as many spaces
 * begin the others. */
void prose_paragraph(const char *lead, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Pads or cuts to `width` columns, after one space. A negative width aligns to the left. */
void prose_cell(int width, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Ends a table that shows only some of its rows. */
void prose_rest(size_t count, size_t shown);

/* These give "-" for a negative value, which was not measured. */
struct units_text prose_time(int64_t time_ns);
struct units_text prose_percent(double share);
struct units_text prose_count(int64_t count);

#endif
