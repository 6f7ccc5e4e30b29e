/* Reads the recorded meters, and finds what they add to the picture of the GPU's work.
 *
 * A sample is a slice that spans the time since the reading before it. Time with no slice was not
 * read. Keys for further GPUs are gpu1.load, gpu2.load and so on. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_BOARD_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_BOARD_H

#include "model/trace/trace.h"

/* The keys of memory in use, in MiB. A GPU's own is gpu.memory. */
#define BOARD_MEMORY "memory.used"
#define BOARD_PROCESS_MEMORY "process.memory"
#define BOARD_PROCESS_GPU_MEMORY "process.gpu_memory"

enum {
    BOARD_WARNINGS_MOST = 8,
    BOARD_GPUS_MOST = 16
};

struct board_warning {
    const char *id; /* gpu-clock-heat, gpu-clock-power, over-current or other-engine-busy */
    char text[512]; /* the evidence and the fix; not yet sanitised */
};

/* In the meter's unit. */
struct board_reading {
    double mean, least, most, first, last;
    double sum;      /* of the samples that touch the span, for a meter that counts events */
    int64_t read_ns; /* how much of the span has samples */
};

/* The meter with this key, or NO_ID. */
uint32_t board_meter(const struct trace *trace, const char *key);
/* The same among a process's own meters; and for every process at once, into `meters`. */
uint32_t board_process_meter(const struct trace *trace, const char *key, uint32_t process);
void board_process_meters(const struct trace *trace, const char *key, uint32_t *meters);
/* Whether the GPU's memory is the board's, as on a Jetson. */
bool board_shares_memory(const struct trace *trace);
/* Over the committed samples in the span. False when there is none, or the meter is NO_ID. Lost
 * samples, turns and jobs are no readings. */
bool board_read(const struct trace *trace, uint32_t meter, struct span span,
                struct board_reading *reading);
/* Returns how many it wrote. */
size_t board_warnings(const struct trace *trace, struct span span,
                      struct board_warning warnings[BOARD_WARNINGS_MOST]);

#endif
