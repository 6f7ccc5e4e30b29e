/* Finds the thread that sets a pipeline's pace: the one that others wait for, and that waits for no
 * other. A pipeline here is the threads that waits join, in whatever processes they are. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_PACESETTER_H
#define DSTOP_MODEL_ANALYSIS_THREADS_PACESETTER_H

#include "model/analysis/threads/wait_graph.h"

struct pacesetter {
    uint32_t member; /* NO_ID if none stands out */
    bool lively;     /* its pipeline is busy, or hands work from thread to thread */
    bool any_moves;  /* some thread goes round a loop of the user's */
};

struct pacesetters;

/* It borrows the graph. NULL when memory runs out. */
struct pacesetters *pacesetter_open(const struct wait_graph *graph);
void pacesetter_close(struct pacesetters *all);
/* Of the weightiest pipeline that has a thread in the process; NO_ID for any process. */
struct pacesetter pacesetter_find(const struct pacesetters *all, uint32_t process);

#endif
