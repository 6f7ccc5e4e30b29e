/* The ranges around a launch, outermost first, as a node of one tree that all threads share. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_PATHS_H
#define DSTOP_MODEL_ANALYSIS_WORK_PATHS_H

#include "model/trace/trace.h"

enum {
    PATH_ROOT = 0 /* no range at all */
};

struct path {
    const char *name;
    const char *shape; /* the name without its numbers; equal ones have one address */
    uint32_t number;   /* the first of those, or NO_ID */
    uint32_t parent, depth;
    uint64_t instances; /* roughly: the times that it was entered and launched work */
    bool counted;       /* a counter was taken out of the name, as from "frame 41" */
    bool scheduled;     /* it is, or lies in, an operator that a scheduler moves between threads */
    bool nameless;      /* its name was registered before the attach, and this one stands in */
    int64_t last_start_ns;
};

/* One for each thread in each stream, all zeros at first: it spares most of the work of the next
 * launch. */
struct path_memo {
    uint32_t path;
    uint32_t lane, label; /* the innermost range */
    int64_t start_ns;
    size_t ranges;
    /* The start of a range whose work is all one model's, as a TensorRT enqueue's is; or 0. */
    int64_t whole_ns;
    int64_t call_ns; /* the start of the latest launch */
    uint8_t entered; /* the depth of the outermost range that began after the one before; or 0 */
};

struct paths;

struct paths *paths_open(const struct trace *trace);
void paths_close(struct paths *paths);
/* Leaves the answer in the memo. False when memory runs out. */
bool paths_find(struct paths *paths, uint32_t thread, struct span call, struct path_memo *memo);
/* Merges names that differ only in numbers and never come back. Returns, for the caller to free,
 * what each path found so far has become; NULL when memory runs out. */
uint32_t *paths_settle(struct paths *paths);
const struct path *paths_get(const struct paths *paths, uint32_t id);
/* The child of `ancestor` that leads to `id`, or NO_ID if they are the same. */
uint32_t paths_toward(const struct paths *paths, uint32_t ancestor, uint32_t id);
/* The innermost range that holds both. */
uint32_t paths_common(const struct paths *paths, uint32_t a, uint32_t b);

#endif
