/* Loads the file that a command was given, with progress on standard error when that takes long. */
#ifndef DSTOP_TUI_INPUT_H
#define DSTOP_TUI_INPUT_H

#include "tui/options.h"

/* Honours --from, --to and --memory: the trace's window is what was asked for. */
struct trace *input_load(const char *path, const struct options *options, struct error *error);

#endif
