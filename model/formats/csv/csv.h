/* One line for each event, for a spreadsheet. */
#ifndef DSTOP_MODEL_FORMATS_CSV_CSV_H
#define DSTOP_MODEL_FORMATS_CSV_CSV_H

#include "model/io/sink.h"
#include "model/trace/trace.h"

bool csv_write(const struct trace *trace, struct sink *sink);

#endif
