/* Gives a range record its label. */
#ifndef DSTOP_CAPTURE_LABELLER_H
#define DSTOP_CAPTURE_LABELLER_H

#include "capture/agent/wire.h"
#include "model/trace.h"

struct labeller;

struct labeller *labeller_open(void);
void labeller_close(struct labeller *labeller);
/* A slice with only its label and arg set. The record is well formed. */
struct slice labeller_slice(struct labeller *labeller, struct trace *trace, uint32_t process,
                            const struct wire_range *record);

#endif
