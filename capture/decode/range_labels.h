/* Gives a range record its label. */
#ifndef DSTOP_CAPTURE_DECODE_RANGE_LABELS_H
#define DSTOP_CAPTURE_DECODE_RANGE_LABELS_H

#include "capture/protocol/wire.h"
#include "model/trace/trace.h"

struct labeller;

struct labeller *labeller_open(void);
void labeller_close(struct labeller *labeller);
/* A slice with only its label and arg set. The record is well formed. */
struct slice labeller_slice(struct labeller *labeller, struct trace *trace, uint32_t process,
                            const struct wire_range *record);

#endif
