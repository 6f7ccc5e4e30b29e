/* Gives a range record its label. */
#ifndef DSTOP_CAPTURE_DECODE_RANGE_LABELS_H
#define DSTOP_CAPTURE_DECODE_RANGE_LABELS_H

#include "capture/protocol/wire.h"
#include "model/trace/trace.h"

struct range_labels;

struct range_labels *range_labels_open(void);
void range_labels_close(struct range_labels *labels);
/* A slice with only its label and arg set. The record is well formed. */
struct slice range_labels_slice(struct range_labels *labels, struct trace *trace, uint32_t process,
                                const struct wire_range *record);

#endif
