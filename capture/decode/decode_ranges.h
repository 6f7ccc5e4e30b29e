/* Pairs the beginnings and ends of a process's ranges. A window opens and closes in the middle of
 * some: those are kept, and marked as cut. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_RANGES_H
#define DSTOP_CAPTURE_DECODE_DECODE_RANGES_H

#include "capture/decode/decoder.h"

struct range_decoder *decode_ranges_open(void);
void decode_ranges_close(struct range_decoder *ranges);
void decode_ranges_renumber(struct range_decoder *ranges, const struct renumbering *renumbering);
/* The record is well formed, and of a type up to WIRE_TRANSIT. */
void decode_ranges_record(struct decoder *decoder, uint32_t thread, const struct wire_head *head);
/* A well-formed WIRE_EARLIER_PUSH or WIRE_EARLIER_START. Its end may come before its start. */
void decode_ranges_earlier(struct decoder *decoder, uint32_t thread,
                           const struct wire_range *record);
/* After each batch. */
void decode_ranges_settle(struct decoder *decoder);
/* Fills the lanes' lists of open ranges, as they stand at `time_ns`. */
void decode_ranges_show_open(struct decoder *decoder, int64_t time_ns);
void decode_ranges_hide_open(struct decoder *decoder);
/* Ends every open range at `time_ns`, as cut. */
void decode_ranges_cut(struct decoder *decoder, int64_t time_ns);

#endif
