/* What the decoders of one process's records share: its clock, its threads and its counts. */
#ifndef DSTOP_CAPTURE_DECODE_DECODER_H
#define DSTOP_CAPTURE_DECODE_DECODER_H

#include "capture/protocol/wire.h"
#include "capture/symbols/resolver.h"
#include "model/trace/forget.h"

/* Times are the trace's. */
struct decoder {
    struct trace *trace;
    uint32_t process;
    int64_t shift_ns; /* from the target's clock to the trace's */
    int64_t zero_ns;  /* the trace's 0 on dstop's clock; set with `resolver` */
    int64_t now_ns;   /* no record can be later than this */
    int64_t end_ns;   /* the window's end, once that is known; else TIME_MAX */
    int64_t from_ns;  /* since when ranges have been recorded */
    uint64_t kernels, malformed;
    uint64_t sited_calls, unsited_calls; /* of those that were to have a stack */
    uint64_t missed[WIRE_MISSES], noted[WIRE_MISSES];
    /* Work that was queued before CUPTI came on is not recorded; it has all run by this time. */
    int64_t blind_until_ns;
    bool nested_ids; /* the process is in a pid namespace of its own */
    struct intern *tids;
    ARRAY(uint32_t) threads; /* by `tids` */
    int32_t latest_tid;
    uint32_t latest_thread;
    struct range_decoder *ranges;
    struct buffer_decoder *buffers;
    struct cuda_decoder *cuda;
    /* These are NULL where no stacks are recorded. */
    struct resolver *resolver;
    struct site_decoder *sites;
    struct probe_functions *probes;
};

static inline int32_t decoder_pid(const struct decoder *decoder)
{
    return decoder->trace->processes.items[decoder->process].pid;
}

/* The trace's thread for an id as the target has it. */
uint32_t decoder_thread(struct decoder *decoder, int32_t inner_tid);
/* False, and counted as malformed, for a time that cannot be right. */
bool decoder_time(struct decoder *decoder, int64_t theirs_ns, int64_t *time_ns);
/* Adds the slice, unless it lies wholly outside the window. */
bool decoder_slice(struct decoder *decoder, enum lane_kind kind, uint32_t owner,
                   struct slice slice);

#endif
