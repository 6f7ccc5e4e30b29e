/* The ways in which the demo can run its two models: in parallel, or held back by one cause. */
#ifndef DSTOP_EXAMPLES_DEMO_SCENARIO_H
#define DSTOP_EXAMPLES_DEMO_SCENARIO_H

#include "examples/demo/network.h"

enum scenario_layout {
    SCENARIO_THREAD_EACH,
    SCENARIO_ONE_THREAD,
    SCENARIO_PROCESS_EACH,
};

struct scenario {
    const char *name, *summary;
    enum scenario_layout layout;
    unsigned flags; /* enum network_flag */
    unsigned frame_us[NETWORKS];
    /* Runs one frame of one model. */
    void (*frame)(const struct network *network);
};

/* The first is the default; a NULL name ends the list. */
extern const struct scenario scenarios[];

/* Runs the models [first, end) in this process until the demo stops. */
void scenario_run(const struct scenario *scenario, int first, int end);

#endif
