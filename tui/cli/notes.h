/* Prints a recording's warnings, a line each, for whoever made it. */
#ifndef DSTOP_TUI_CLI_NOTES_H
#define DSTOP_TUI_CLI_NOTES_H

#include <stdio.h>

#include "model/trace/trace.h"

void notes_print(const struct trace *trace, FILE *out);
/* Only those about what became of the pipeline, which hold even when no capture is kept. */
void notes_print_lasting(const struct trace *trace, FILE *out);

#endif
