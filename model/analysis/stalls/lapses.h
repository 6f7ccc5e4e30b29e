/* Picks out the gaps of a process's pulses that may be stalls. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_LAPSES_H
#define DSTOP_MODEL_ANALYSIS_STALLS_LAPSES_H

#include "model/analysis/stalls/pulse.h"
#include "model/analysis/stalls/reason.h"

struct lapse {
    const struct pulse *pulse;
    struct contrast contrast;
    uint32_t thread; /* that was held up, or NO_ID */
    uint32_t slow_frames;
    bool unended;
    bool inside;   /* the time passed in the stage itself */
    bool playing;  /* an element that was seen, in the gap, to expect more buffers */
    bool frequent; /* such gaps take much of its time, as between batches */
};

typedef ARRAY(struct lapse) lapses;

/* Replaces the list's content with a process's pulses, each judged. With a `bound_ns` above 0, that
 * is the bar of those whose usual gap is under it. False when memory runs
 * out. */
bool lapses_gather(const struct trace *trace, uint32_t process, struct span span,
                   const struct analysis *analysis, int64_t bound_ns, pulses *list);
/* Replaces the content of `found`, which then points into the list. False when memory runs out. */
bool lapses_find(const struct trace *trace, uint32_t process, const pulses *list, lapses *found);

#endif
