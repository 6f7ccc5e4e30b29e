/* Whether a pulse keeps a steady beat, and which of its gaps are far longer than usual. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_RHYTHM_H
#define DSTOP_MODEL_ANALYSIS_STALLS_RHYTHM_H

#include "model/analysis/stalls/pulse.h"

enum {
    /* Fewer gaps than this look regular by chance too often. */
    RHYTHM_LEAST_GAPS = 8
};

/* Sets `usual_ns` and `bar_ns`. Where several beats make one frame, as the packets of a picture or
 * the items of a batch do, only the first of each is kept. */
void rhythm_judge(struct pulse *pulse);

/* The same under the user's bound, which is then the bar unless the usual gap is over it. */
void rhythm_judge_by(struct pulse *pulse, int64_t bound_ns);

/* The gap that ends at a beat; 0 where that follows no other. */
static inline int64_t rhythm_gap_ns(const struct pulse *pulse, size_t at)
{
    const struct pulse_beat *beats = pulse->beats.items;
    return at > 0 && beats[at].follows ? beats[at].time_ns - beats[at - 1].time_ns : 0;
}

#endif
