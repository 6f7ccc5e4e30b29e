/* From Python's idea of a thread, which is its pthread_t, to its id as dstop sees it. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_TIDS_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_TIDS_H

#include "capture/python/python_objects.h"

struct python_tids;

/* NULL when memory runs out. */
struct python_tids *python_tids_open(int32_t pid);
void python_tids_close(struct python_tids *tids);
/* 0 if it is no live thread of the process. */
int32_t python_tids_of_pthread(struct python_tids *tids, struct python_view view, uint64_t pthread);
int32_t python_tids_of_state(struct python_tids *tids, struct python_view view,
                             uint64_t thread_state);

#endif
