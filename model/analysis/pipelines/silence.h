/* Finds where a path has stopped moving, and why. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_SILENCE_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_SILENCE_H

#include "model/analysis/pipelines/routes.h"

enum silence_kind {
    SILENCE_NONE,
    SILENCE_SHORT, /* nothing came, but the span is too short to tell */
    SILENCE_ENDED, /* its stream has ended, or its links have gone */
    SILENCE_PAUSED,
    SILENCE_UNSELECTED, /* `node` sends its buffers elsewhere, or takes others' */
    SILENCE_UNSEEN,     /* what leaves `node` is not recorded */
    SILENCE_DROPPED,    /* `node`, or a probe before it, drops everything */
    /* These are stuck: */
    SILENCE_SOURCE, /* it gives nothing */
    SILENCE_HELD,   /* `thread` has not come back from `node`, or from the user's code at `site` */
    SILENCE_AFTER,  /* `thread` has not come back from `node`, or something after it */
    SILENCE_SWALLOWS, /* buffers go into `node`, and none come out */
    SILENCE_UNTAKEN,  /* the application or the operator `node` does not take them */
};

struct silence {
    enum silence_kind kind;
    struct span span;
    uint32_t node;
    uint32_t thread, site; /* or NO_ID, 0 */
};

struct silence silence_find(const struct route *route);

#endif
