/* Loads the file that a command was given, with progress on standard error when that takes long. */
#ifndef DSTOP_TUI_CLI_INPUT_H
#define DSTOP_TUI_CLI_INPUT_H

#include "model/formats/load.h"
#include "tui/cli/options.h"

/* --from, --to and --memory. Without --memory, the limit leaves room for what else is running. */
struct load_options input_options(const struct options *options);
/* Honours --from, --to and --memory: the trace's window is what was asked for. */
struct trace *input_load(const char *path, const struct options *options, struct error *error);

#endif
