/* Whether a thread's stages keep a beat. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_PACE_H
#define DSTOP_MODEL_ANALYSIS_STAGES_PACE_H

#include "model/analysis/stages/shares.h"

struct pace {
    uint32_t stage; /* the one that keeps it, or NO_ID */
    int64_t beat_ns;
};

struct pace pace_find(const struct stage_tally *tally, const struct thread_shares *view);
/* Whether the thread keeps its beat more closely than the stage keeps its length. Then the stage
 * takes up whatever time the others leave, which a wait does and work does not. */
bool pace_is_absorbed(const struct stage_tally *tally, const struct thread_shares *view,
                      uint32_t stage);
/* Whether two beats are the same, but for jitter. */
bool pace_agrees(int64_t a_ns, int64_t b_ns);

#endif
