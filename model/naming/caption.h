/* Short names for slices and their owners, as a screen has room for. Not yet sanitised. */
#ifndef DSTOP_MODEL_NAMING_CAPTION_H
#define DSTOP_MODEL_NAMING_CAPTION_H

#include "model/trace/trace.h"

enum {
    CAPTION_BYTES = 256
};

/* These return either `buffer` or text that the trace lends. */

/* Of this one slice: "frame 41", "gemm", "HtoD 4.00 MiB". An engine's job is called by the
 * element, or else the thread or process, that submitted it, and a turn on the GPU by its holder.
 */
const char *caption_slice(const struct trace *trace, struct slice slice,
                          char buffer[CAPTION_BYTES]);
/* Of all like it: "frame", "gemm", "HtoD". A sample or a pad probe is called by its function.
 * It depends on the label and names_stem_key alone. */
const char *caption_family(const struct trace *trace, struct slice slice,
                           char buffer[CAPTION_BYTES]);
/* "main 4112", "stream 13", "default stream". */
const char *caption_process(const struct trace *trace, uint32_t process,
                            char buffer[CAPTION_BYTES]);
const char *caption_thread(const struct trace *trace, uint32_t thread, char buffer[CAPTION_BYTES]);
const char *caption_stream(const struct trace *trace, uint32_t stream, char buffer[CAPTION_BYTES]);
/* A process that is seen only from outside, by the text id of its name. Either may be 0. */
const char *caption_outsider(const struct trace *trace, uint32_t name, int32_t pid,
                             char buffer[CAPTION_BYTES]);
/* "GPU load"; a process's has its pid: "memory 4112". */
const char *caption_meter(const struct trace *trace, uint32_t meter, char buffer[CAPTION_BYTES]);
/* With no number, unless it has no name. */
const char *caption_thread_name(const struct trace *trace, uint32_t thread,
                                char buffer[CAPTION_BYTES]);
/* "kernel", "range", "CUDA call". */
const char *caption_kind(enum slice_kind kind);

#endif
