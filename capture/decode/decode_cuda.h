/* Decodes a process's CUDA records: GPU work, calls, and the facts about devices and streams. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_CUDA_H
#define DSTOP_CAPTURE_DECODE_DECODE_CUDA_H

#include "capture/decode/decoder.h"

struct cuda_decoder *decode_cuda_open(void);
void decode_cuda_close(struct cuda_decoder *cuda);
/* The record is well formed, and about CUDA. */
void decode_cuda_record(struct decoder *decoder, const struct wire_head *head);
/* After each batch. */
void decode_cuda_settle(struct decoder *decoder);

#endif
