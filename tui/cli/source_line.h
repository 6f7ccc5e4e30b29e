/* Reads the line of source that a frame names. Captures hold no source text, so it comes from this
 * machine's file, and only where nothing speaks against that being the file that ran. */
#ifndef DSTOP_TUI_CLI_SOURCE_LINE_H
#define DSTOP_TUI_CLI_SOURCE_LINE_H

#include "model/trace/trace.h"

enum source_outcome {
    LINE_READ,
    LINE_UNNAMED, /* the frame has no line, or no whole path */
    LINE_ABSENT,  /* no source file that can be read is there */
    LINE_CHANGED, /* the file is newer than the program, or does not fit the frame */
};

struct source_line {
    enum source_outcome outcome;
    char text[200]; /* sanitised, without its indentation; "" unless it was read */
};

/* `site` is any frame, or 0. `running` is the process in whose view of the files to look, while
 * dstop is attached to it; NO_ID for a trace from a file. Each call reads the file, up to 2 MiB. */
struct source_line source_line_read(const struct trace *trace, uint32_t site, uint32_t running);

#endif
