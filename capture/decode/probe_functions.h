/* Finds the function of a GStreamer pad probe, native or Python, by reading the target's memory. */
#ifndef DSTOP_CAPTURE_DECODE_PROBE_FUNCTIONS_H
#define DSTOP_CAPTURE_DECODE_PROBE_FUNCTIONS_H

#include "capture/decode/decoder.h"

/* NULL when memory runs out. */
struct probe_functions *probe_functions_open(void);
void probe_functions_close(struct probe_functions *functions);
/* A stack of one frame, with the function's first line; 0 where it is not known. */
uint32_t probe_functions_find(struct decoder *decoder, const struct wire_probe *probe);

#endif
