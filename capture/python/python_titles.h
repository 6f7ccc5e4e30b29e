/* Gives Python's names to the trace's threads and process. For the trace's thread. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_TITLES_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_TITLES_H

#include "capture/python/python_names.h"
#include "model/trace/trace.h"

struct given_title {
    int32_t tid;
    uint32_t name; /* text id */
};

/* Starts as zeros; free(given.items) ends it. */
struct python_titles {
    ARRAY(struct given_title) given;
};

void python_titles_give(struct python_titles *titles, struct trace *trace, uint32_t process,
                        const struct python_names *names);
/* For a process that runs Python no longer: its main thread gets the kernel's name again. */
void python_titles_withdraw(struct python_titles *titles, struct trace *trace, uint32_t process);

#endif
