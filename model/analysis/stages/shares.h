/* One thread's shares, added up. Where it has elements, its ranges are only detail within them. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SHARES_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SHARES_H

#include "model/analysis/stages/tally.h"

struct thread_shares {
    const struct tally_share *shares;
    size_t count;
    uint32_t thread;
    bool elements;
    /* Of the stages that count. */
    int64_t work_ns, blocked_ns, clock_ns, sync_ns, gpu_ns;
    int64_t awake_ns;                    /* the part of work_ns that is not known to be asleep */
    int64_t waiting_ns;                  /* in ranges that only wait */
    const struct tally_share *backed_up; /* the thread's owner, if buffers pile up before it */
    const struct tally_share *source;    /* its owner, if that is a source */
};

/* Those of the thread whose first share this is. */
struct thread_shares shares_from(const struct stage_tally *tally, size_t first);
/* Whether the stage may be named as a bottleneck. */
bool shares_can_limit(const struct tally_stage *stage);
bool shares_count(const struct stage_tally *tally, const struct thread_shares *view,
                  const struct tally_share *share);
/* An element's time held up inside a push into it. */
int64_t shares_blocked_ns(const struct stage_tally *tally, const struct tally_share *share);

#endif
