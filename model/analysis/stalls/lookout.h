/* Watches a growing trace for a condition. It first listens, to learn what repeats and what it is
 * called; so it can refuse a condition that could never be met, or always would be. It keeps no
 * index into the trace, which may be trimmed and renumbered between two polls. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_LOOKOUT_H
#define DSTOP_MODEL_ANALYSIS_STALLS_LOOKOUT_H

#include "model/analysis/results/results.h"
#include "model/analysis/stalls/condition.h"
#include "model/analysis/stalls/stall.h"

enum lookout_event {
    LOOKOUT_QUIET,
    LOOKOUT_TELLS,   /* `text` says what is watched, or that nothing can be yet */
    LOOKOUT_FIRED,   /* `stall` met the condition. Later polls look for the next */
    LOOKOUT_REFUSED, /* `text` says why, with the names that exist. Later polls are quiet */
    LOOKOUT_FAILED,  /* memory ran out */
};

struct lookout_news {
    enum lookout_event event;
    struct stall stall;
    char text[900]; /* not yet sanitised */
};

struct lookout;

/* Of `options`, only the models count; it borrows those. NULL when memory runs out. */
struct lookout *lookout_open(const struct condition *condition, struct analysis_options options);
void lookout_close(struct lookout *lookout);
/* Whether a poll would look at anything. It spaces them by their cost: twice a second at most. */
bool lookout_due(const struct lookout *lookout, const struct trace *trace);
/* Of a committed trace. It stays a moment behind the window's end, until the states and stacks have
 * come. With `last`, nothing more will come, and it looks whether or not that is due. */
void lookout_poll(struct lookout *lookout, const struct trace *trace, bool last,
                  struct lookout_news *news);
/* Whether it has found something that could meet the condition. */
bool lookout_watches(const struct lookout *lookout);
/* How much of the past the trace should keep. */
int64_t lookout_history_ns(const struct lookout *lookout);

#endif
