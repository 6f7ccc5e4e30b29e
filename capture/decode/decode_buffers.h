/* Turns the records of buffers into slices of LANE_BUFFERS, and has the links surveyed. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_BUFFERS_H
#define DSTOP_CAPTURE_DECODE_DECODE_BUFFERS_H

#include "capture/decode/decoder.h"

struct buffer_decoder *decode_buffers_open(void);
void decode_buffers_close(struct buffer_decoder *buffers);
void decode_buffers_record(struct decoder *decoder, int32_t tid, const struct wire_head *head);
/* After each batch. */
void decode_buffers_settle(struct decoder *decoder);
/* While the process's elements are being recorded. */
void decode_buffers_survey(struct decoder *decoder, int64_t time_ns);

#endif
