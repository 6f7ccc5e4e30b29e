/* Programs as people write them, played through the simulator, each with its right answer. The
 * answers follow from how each is built, and are model-labelled. */
#ifndef DSTOP_TESTS_SUPPORT_SHAPES_H
#define DSTOP_TESTS_SUPPORT_SHAPES_H

#include "model/analysis/verdict/analysis.h"
#include "tests/support/sim.h"

/* One process, with a few threads and non-blocking streams that a shape uses as it likes. */
struct cast {
    struct sim *sim;
    uint32_t process, threads[4], streams[6], default_stream;
    int64_t kernel_us; /* from 100 to 500, by the seed */
    int64_t phase_ns;  /* how long after the first camera the second has its frame */
    int frame;
};

struct shape {
    const char *name;
    void (*frame)(struct cast *cast);
    enum verdict verdict;
    enum cause_id cause; /* the first; CAUSES for none */
    size_t models;
    unsigned may_omit; /* enum sim_omission: the answer holds without each of these too */
};

/* NULL past the last. */
const struct shape *shapes_at(size_t index);
const struct shape *shapes_find(const char *name);
void shapes_begin(struct cast *cast, struct sim *sim);
/* Thirty frames of it. */
struct trace *shapes_play(const struct shape *shape, uint64_t seed, unsigned omitted);

#endif
