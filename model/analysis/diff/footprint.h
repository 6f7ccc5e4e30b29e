/* What a model's streams show of it: enough to know it again in another file, where its name has
 * changed, and to see what was changed in its program. It does not refer to the trace. */
#ifndef DSTOP_MODEL_ANALYSIS_DIFF_FOOTPRINT_H
#define DSTOP_MODEL_ANALYSIS_DIFF_FOOTPRINT_H

#include "model/analysis/results/results.h"

struct kernel_share {
    const char *name;
    double share; /* of the time of all the kernels */
};

/* A model that shares a stream also gets the kernels and copies of the others there. */
struct footprint {
    ARRAY(struct kernel_share) kernels;                  /* by name */
    double kernels_per_frame, gpu_ns_per_frame, rate_hz; /* or UNMEASURED */
    bool named; /* by the program or by the user, and not by an id or a line */
    uint32_t process;
    bool mps;
    bool graphs;                         /* most of its kernel time came in graphs */
    bool pageable_copies, pinned_copies; /* it makes some */
    ARRAY(uint32_t) threads;             /* that were seen to launch its kernels */
    struct intern *names;                /* private */
};

/* False when memory runs out. Release it either way. */
bool footprint_take(struct footprint *footprint, const struct trace *trace,
                    const struct model *model, struct span span);
void footprint_release(struct footprint *footprint);
/* How much work of any kind the model's streams began in the span. */
size_t footprint_work_begun(const struct trace *trace, const struct model *model, struct span span);
/* How much of the kernel time of one is in kernels that the other runs too, from 0 to 1. It is the
 * larger of the two ways, since either may hold the kernels of a shared stream. */
double footprint_kinship(const struct footprint *a, const struct footprint *b);

#endif
