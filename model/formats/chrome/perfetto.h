/* Chrome trace JSON, which Perfetto opens and which dstop reads back without loss. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PERFETTO_H
#define DSTOP_MODEL_FORMATS_CHROME_PERFETTO_H

#include "model/io/sink.h"
#include "model/trace/trace.h"

/* False when memory runs out. */
bool perfetto_write(const struct trace *trace, struct sink *sink);

#endif
