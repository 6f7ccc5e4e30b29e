/* Turns one process's wire records into slices. It trusts nothing in them: a record that is not
 * well formed is counted and skipped. One of a type that a later agent knows is only skipped. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_H
#define DSTOP_CAPTURE_DECODE_DECODE_H

#include "capture/decode/pool.h"
#include "model/trace/forget.h"

/* What both halves of the decoder share. Times are the trace's. */
struct decode {
    struct trace *trace;
    uint32_t process;
    int64_t shift_ns; /* from the target's clock to the trace's */
    int64_t now_ns;   /* no record can be later than this */
    int64_t end_ns;   /* the window's end, once that is known; else TIME_MAX */
    int64_t from_ns;  /* since when ranges have been recorded */
    uint64_t events, kernels, malformed;
    uint64_t missed[WIRE_MISSES], noted[WIRE_MISSES];
    /* Work that was queued before CUPTI came on is not recorded; it has all run by this time. */
    int64_t blind_until_ns;
    bool nested_ids; /* the process is in a pid namespace of its own */
    struct intern *tids;
    ARRAY(uint32_t) threads; /* by `tids` */
    int32_t latest_tid;
    uint32_t latest_thread;
    struct range_decoder *ranges;
    struct cuda_decoder *cuda;
};

struct decode *decode_open(struct trace *trace, uint32_t process, int64_t shift_ns);
void decode_close(struct decode *decode);
void decode_runs(struct decode *decode, const unsigned char *bytes, size_t size_bytes);
/* One record, of which `size_bytes` are there. `tid` is its block's. */
void decode_record(struct decode *decode, int32_t tid, const struct wire_head *head);
/* Brings the notes about missed work up to date; unless `exactly`, only those far behind. */
void decode_note_missed(struct decode *decode, bool exactly);
void decode_renumber(struct decode *decode, const struct renumbering *renumbering);

/* The trace's thread for an id as the target has it. */
uint32_t decode_thread(struct decode *decode, int32_t inner_tid);
/* False, and counted as malformed, for a time that cannot be right. */
bool decode_time(struct decode *decode, int64_t theirs_ns, int64_t *time_ns);
/* Adds the slice, unless it lies wholly outside the window. */
bool decode_slice(struct decode *decode, enum lane_kind kind, uint32_t owner, struct slice slice);

#endif
