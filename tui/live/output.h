/* The output of a command that live mode started. It goes to a file, never a pipe, so the command
 * is neither held up by a slow terminal nor killed when dstop leaves. */
#ifndef DSTOP_TUI_LIVE_OUTPUT_H
#define DSTOP_TUI_LIVE_OUTPUT_H

#include "model/error.h"

struct output;

/* With `keep` the file stays, whole; otherwise it has no name and holds only the last lines. */
struct output *output_open(bool keep, struct error *error);
void output_close(struct output *output);
int output_descriptor(const struct output *output);
const char *output_path(const struct output *output);
/* The last lines, without colour codes. Good until the next call. */
const char *output_text(struct output *output);

#endif
