/* Translates the events of JAX's and TensorFlow's profiler, and of TensorFlow 1's timeline, into
 * PyTorch's. Others are left as they are. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_XLA_H
#define DSTOP_MODEL_FORMATS_CHROME_XLA_H

#include "model/formats/chrome/records.h"

struct xla;

struct xla *xla_open(struct ingest *ingest);
void xla_close(struct xla *xla);
/* False for an event that only repeats others. Its new texts are lent until the next call. */
bool xla_translate(struct xla *xla, struct record *record);
/* Whether the profiler cut the trace at its limit of events. It then adds a note. */
bool xla_finish(struct xla *xla);

#endif
