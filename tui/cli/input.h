/* Loads the file that a command was given, with progress on standard error when that takes long. */
#ifndef DSTOP_TUI_CLI_INPUT_H
#define DSTOP_TUI_CLI_INPUT_H

#include "model/formats/load.h"
#include "tui/cli/options.h"

/* What a screen calls the file. */
const char *input_title(const char *path);
/* The two halves of input_load, for a caller that may take the steps itself. */
struct load *input_open(const char *path, const struct options *options, struct trace *trace,
                        struct error *error);
bool input_finish(struct load *load, const char *path, struct error *error);
/* Honours --from, --to and --memory: the trace's window is what was asked for. */
struct trace *input_load(const char *path, const struct options *options, struct error *error);

#endif
