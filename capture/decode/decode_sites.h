/* Turns what the agent sends of its calls' stacks into the trace's. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_SITES_H
#define DSTOP_CAPTURE_DECODE_DECODE_SITES_H

#include "capture/decode/decoder.h"

/* `shared` is the agent's, and must outlast it. NULL when memory runs out. */
struct site_decoder *decode_sites_open(struct wire_sites *shared);
void decode_sites_close(struct site_decoder *sites);
/* Of which `size_bytes` are there. */
void decode_sites_part(struct decoder *decoder, const struct wire_part *part);
/* The stack of a wire_sited_call's `site`; 0 where it is not known. */
uint32_t decode_sites_stack(const struct decoder *decoder, uint64_t site);

#endif
