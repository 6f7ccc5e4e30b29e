/* Reads what `threading` calls a process's threads, and what `multiprocessing` calls the process.
 */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_NAMES_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_NAMES_H

#include "capture/python/python_tids.h"
#include "model/base/array.h"

struct python_thread_name {
    int32_t tid;
    char text[PYTHON_NAME_BYTES];
};

/* A variable of a module. */
struct python_global {
    struct python_bookmark module, variable;
};

/* Starts as zeros; free(threads.items) ends it. */
struct python_names {
    ARRAY(struct python_thread_name) threads;
    char worker[PYTHON_NAME_BYTES]; /* empty for a process that is no worker */
    struct python_global active_threads, current_process;
};

/* Replaces `threads` and `worker`. False if the process's memory cannot be read. */
bool python_names_read(struct python_names *names, struct python_view view,
                       struct python_tids *tids);

#endif
