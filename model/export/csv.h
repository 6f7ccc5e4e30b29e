/* One line for each event, for a spreadsheet. */
#ifndef DSTOP_MODEL_EXPORT_CSV_H
#define DSTOP_MODEL_EXPORT_CSV_H

#include "model/export/sink.h"
#include "model/trace.h"

bool csv_write(const struct trace *trace, struct sink *sink);

#endif
