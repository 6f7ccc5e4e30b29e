/* Makes the script of an excerpt of the graph. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_CASTING_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_CASTING_H

#include "model/analysis/replay/excerpt.h"
#include "model/analysis/replay/script.h"

/* What sharing added in the excerpt, as shares of its time, by model. */
struct sharing {
    double gil[SCRIPT_MODELS + 1];      /* to its host time, by the GIL */
    double crowding[SCRIPT_MODELS + 1]; /* to its kernels, by those beside them */
    /* How many times as long as alone its kernels took beside others; 0 if they seldom were. */
    double stretch[SCRIPT_MODELS + 1];
};

struct cast_script {
    struct script script;
    struct sharing sharing;
    struct gpu_task *tasks;
    double rates_hz[SCRIPT_MODELS + 1]; /* as recorded, in the lap */
    bool too_many;                      /* streams or threads: there is no script */
};

/* False when memory runs out. Close it either way. */
bool casting_open(struct cast_script *cast, const struct graph *graph, struct excerpt excerpt);
void casting_close(struct cast_script *cast);
/* What needs no script: all of the sharing but the GIL's. False when memory runs out. */
bool casting_crowding(const struct graph *graph, struct excerpt excerpt, struct sharing *sharing);

#endif
