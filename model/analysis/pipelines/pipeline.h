/* The health of one path from a source to a sink. What was not measured is UNMEASURED. Text holds
 * names from the trace and is not yet sanitised. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_PIPELINE_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_PIPELINE_H

#include "model/analysis/results/results.h"

/* In rising order of trouble. */
enum pipeline_state {
    PIPELINE_OK,
    PIPELINE_UNKNOWN, /* it is paused or has ended, or too little was recorded; see `remark` */
    PIPELINE_DROPPING,
    PIPELINE_STUCK,
};

enum {
    PIPELINE_NAME_BYTES = 96
};

struct pipeline {
    uint32_t process;
    char source[PIPELINE_NAME_BYTES], sink[PIPELINE_NAME_BYTES];
    char bin[PIPELINE_NAME_BYTES]; /* the outermost around the source; or "" */
    /* "cam → out", with the pid where another path has the same ends. */
    char title[2 * PIPELINE_NAME_BYTES + 24];
    enum pipeline_state state;
    double in_hz, out_hz;
    int64_t frames_in, frames_out, dropped;
    char dropped_at[PIPELINE_NAME_BYTES]; /* where most were; "" with none */
    bool dropped_by_probe;                /* on the way into that element */
    char backlog_at[PIPELINE_NAME_BYTES]; /* where frames pile up, with none dropped; or "" */
    bool is_outrun; /* they are dropped or pile up steadily, as `thread` takes too few */
    int64_t latency_ns, latency_p99_ns; /* from the source to the sink */
    /* Where frames cannot be followed all the way: the median over the longest part that they can,
     * and its ends. The whole takes at least that. */
    int64_t part_latency_ns;
    char part_from[PIPELINE_NAME_BYTES], part_to[PIPELINE_NAME_BYTES];
    char stuck_in[PIPELINE_NAME_BYTES]; /* the user's function, or else an element; or "" */
    int64_t stuck_ns;                   /* for at least this long nothing has come out */
    /* The thread to look at, or NO_ID: the stuck one, the one that is too slow to take the frames,
     * or else the one that ends the path. And its line, or 0. */
    uint32_t thread, site;
    int64_t period_ns; /* the usual time from one frame to the next, at the slower end */
    int64_t at_ns;     /* a good time to look at: a typical drop, the last frame, or the middle */
    ARRAY(uint32_t) threads; /* all that it runs on, in its order */
    char remark[128];        /* for a table's last column: "at before", "in detect"; or "" */
    char sentence[400];      /* for the headline, when it drops or is stuck; otherwise "" */
};

struct pipeline_element {
    uint32_t process, name;  /* a text id */
    int64_t held, most_held; /* as in struct stage */
    double fill;
};

/* The worst first; equals by process and title. */
struct pipelines {
    struct pipeline *items;
    size_t count;
    struct pipeline_element *elements; /* by process, in the order in which frames meet them */
    size_t element_count;
};

/* The path that is the headline, because it is stuck or drops frames; or NULL. */
static inline const struct pipeline *pipelines_sick(const struct pipelines *pipelines)
{
    return pipelines->count > 0 && pipelines->items[0].state >= PIPELINE_DROPPING ? pipelines->items
                                                                                  : NULL;
}

/* "ok", "dropping", "stuck"; NULL for PIPELINE_UNKNOWN. */
static inline const char *pipeline_state_name(enum pipeline_state state)
{
    static const char *const names[] = {
        [PIPELINE_OK] = "ok", [PIPELINE_DROPPING] = "dropping", [PIPELINE_STUCK] = "stuck"};
    return names[state];
}

#endif
