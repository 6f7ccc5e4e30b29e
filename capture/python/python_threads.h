/* Takes one sample of all the threads of a process's main interpreter, and of its GIL. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_THREADS_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_THREADS_H

#include "capture/python/python_batch.h"
#include "capture/python/python_tids.h"

struct python_threads;

/* It borrows both. NULL when memory runs out. */
struct python_threads *python_threads_open(int32_t pid, const struct python_runtime *runtime,
                                           struct python_tids *tids);
void python_threads_close(struct python_threads *threads);

enum python_sampling {
    PYTHON_SAMPLED,
    PYTHON_SAMPLED_NEWCOMER, /* and a thread has frames that had none */
    PYTHON_UNREADABLE,       /* the process has ended, called exec or closed its memory */
};

enum python_sampling python_threads_sample(struct python_threads *threads, int64_t period_ns,
                                           struct python_batch *batch);

#endif
