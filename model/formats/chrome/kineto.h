/* Turns the events of PyTorch's profiler, Kineto, into slices. Other tools' events are first
 * translated into these, by modules that also set the trace's origin. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_KINETO_H
#define DSTOP_MODEL_FORMATS_CHROME_KINETO_H

#include "model/formats/chrome/records.h"

struct kineto;

struct kineto *kineto_open(struct ingest *ingest);
void kineto_close(struct kineto *kineto);
void kineto_take(struct kineto *kineto, const struct record *record);
void kineto_end_pass(struct kineto *kineto);
/* `base_ns` is the wall clock at the file's time 0, or 0. */
void kineto_finish(struct kineto *kineto, int64_t base_ns);

#endif
