/* Decodes a process's CUDA records: GPU work, calls, and the facts about devices and streams. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_CUDA_H
#define DSTOP_CAPTURE_DECODE_DECODE_CUDA_H

#include "capture/decode/decode.h"

struct work *work_open(void);
void work_close(struct work *work);
/* The record is well formed, and about CUDA. */
void work_record(struct decode *decode, const struct wire_head *head);
/* After each batch. */
void work_settle(struct decode *decode);

#endif
