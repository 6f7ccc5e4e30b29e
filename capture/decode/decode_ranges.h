/* Pairs the beginnings and ends of a process's ranges. A window opens and closes in the middle of
 * some: those are kept, and marked as cut. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_RANGES_H
#define DSTOP_CAPTURE_DECODE_DECODE_RANGES_H

#include "capture/decode/decode.h"

struct stacks *stacks_open(void);
void stacks_close(struct stacks *stacks);
void stacks_renumber(struct stacks *stacks, const struct renumbering *renumbering);
/* The record is well formed, and of a type up to WIRE_TRANSIT. */
void stacks_record(struct decode *decode, uint32_t thread, const struct wire_head *head);
/* A well-formed WIRE_EARLIER_PUSH or WIRE_EARLIER_START. Its end may come before its start. */
void stacks_earlier(struct decode *decode, uint32_t thread, const struct wire_range *record);
/* After each batch. */
void stacks_settle(struct decode *decode);
/* Fills the lanes' lists of open ranges, as they stand at `time_ns`. */
void stacks_show_open(struct decode *decode, int64_t time_ns);
void stacks_hide_open(struct decode *decode);
/* Ends every open range at `time_ns`, as cut. */
void stacks_cut(struct decode *decode, int64_t time_ns);

#endif
