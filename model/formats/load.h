/* Reads a capture or another tool's trace, told apart by content. It loads in steps, so that a
 * caller can draw, show progress or give up between them. */
#ifndef DSTOP_MODEL_FORMATS_LOAD_H
#define DSTOP_MODEL_FORMATS_LOAD_H

#include "model/base/error.h"
#include "model/base/progress.h"
#include "model/trace/trace.h"

struct load_options {
    /* Counted from the trace's zero_ns; SPAN_ALL for everything. The window becomes this, and the
     * launches and ranges of the GPU work in it are kept too. */
    struct span span;
    uint64_t memory_bytes;    /* refuse beyond this; 0 takes it from the machine and its limits */
    struct progress progress; /* of load_open */
};

enum load_state {
    LOAD_FAILED,
    LOAD_READING, /* nothing can be drawn yet */
    LOAD_PARTIAL, /* the trace's rows are whole up to its loaded_ns */
    LOAD_DONE,
};

struct load;

/* What events may take of the free memory, or of the process's own limits if those are lower. */
uint64_t load_memory_bytes(uint64_t free_bytes);

/* The trace must be empty. "-" is standard input. This blocks while a pipe is saved, a database is
 * unpacked or nsys exports a report. */
struct load *load_open(const char *path, struct load_options options, struct trace *trace,
                       struct error *error);
/* Works for some tens of milliseconds, or until there is first a screenful to draw. */
enum load_state load_step(struct load *load, struct error *error);
/* From 0 to 1. */
double load_progress(const struct load *load);
void load_close(struct load *load);

/* All steps at once. The caller closes the trace. */
struct trace *load_file(const char *path, struct load_options options, struct error *error);

#endif
