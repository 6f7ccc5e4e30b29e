/* Sampled stacks in the folded form that flame graph tools read. */
#ifndef DSTOP_MODEL_FORMATS_FOLDED_FOLDED_H
#define DSTOP_MODEL_FORMATS_FOLDED_FOLDED_H

#include "model/base/error.h"
#include "model/io/sink.h"
#include "model/trace/trace.h"

/* False, with the fix, where the window has no sample. */
bool folded_check(const struct trace *trace, struct error *error);
/* False when memory runs out. */
bool folded_write(const struct trace *trace, struct sink *sink);

#endif
