/* The one question behind every cause: at this instant one model runs; why does the other not? */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_BLAME_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_BLAME_H

#include "model/analysis/models/lineup.h"

/* How firmly the model was held back, in rising order. */
enum hold {
    HOLD_UNSEEN,  /* its launch was not recorded */
    HOLD_NONE,    /* it had nothing to run, or its frame was over */
    HOLD_HANDOFF, /* it resumed just as the other let go, which once may be chance */
    HOLD_CROWD,   /* both wanted the same thing, which matters only if it is scarce */
    HOLD_FIRM,    /* the program made it wait for the other */
};

struct blame {
    enum cause_id id; /* CAUSES when no reason shows */
    enum hold hold;
    int64_t time_ns;
    const struct work *running; /* the model that ran */
    const struct work *next;    /* the other's next work; NULL when there is nothing to ask */
    /* What shows it best: a call, a kernel, a range. */
    struct slice slice;
    uint32_t lane;
};

/* What the two halves of the answer share. */
struct question {
    const struct workload *load;
    const struct model_work *runner, *victim;
    size_t running_at, next_at; /* positions in their works */
    const struct work *last;    /* the victim's, or NULL */
    struct blame answer;
};

struct blame blame_at(const struct workload *load, const struct model_work *runner,
                      const struct model_work *victim, int64_t time_ns);

/* For the two halves. */

/* The victim's next work had been launched. In device.c. */
void blame_device(struct question *question);
/* It had not. In host.c. */
void blame_host(struct question *question);
/* Gives the answer, shown by that work. */
void blame_on_work(struct question *question, enum cause_id id, enum hold hold,
                   const struct work *work);
/* The runner's last work to start before the time, or NULL. */
const struct work *blame_runner_before(const struct question *question, int64_t time_ns);

#endif
