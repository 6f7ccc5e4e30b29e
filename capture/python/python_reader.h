/* One interpreter, from when it is found until its process ends or calls exec. The ticker's thread
 * reads it, and the trace's thread calls these to take what that has seen. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_READER_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_READER_H

#include "capture/python/python_batch.h"
#include "capture/python/python_names.h"

struct python_reader;

/* The taker clears the batch and `has_new_names`. */
struct python_findings {
    struct python_batch batch;
    struct python_names names;
    bool has_new_names;
    bool unreadable; /* for good: it has stopped */
};

/* NULL when memory or threads run out. */
struct python_reader *python_reader_open(int32_t pid, const struct python_runtime *runtime,
                                         bool stacks);
/* Lends the findings until python_reader_return. NULL during a tick, which is not waited for. */
struct python_findings *python_reader_borrow(struct python_reader *reader);
void python_reader_return(struct python_reader *reader);
/* Ends the ticks, and lends the last findings. */
struct python_findings *python_reader_stop(struct python_reader *reader);
/* Only after python_reader_stop. */
void python_reader_close(struct python_reader *reader);

#endif
