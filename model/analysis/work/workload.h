/* One GPU's work in the judged time, each piece with the call, thread and ranges that launched it.
 * The rest of the analysis reads this. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_WORKLOAD_H
#define DSTOP_MODEL_ANALYSIS_WORK_WORKLOAD_H

#include "model/analysis/work/paths.h"
#include "model/analysis/work/preemption.h"
#include "model/analysis/work/waits.h"

/* The longest pause that still belongs to one burst of launches. */
#define BURST_GAP_NS (200 * US_NS)
/* In `after_ns`: the stream waited for an event, but the trace does not say whose. */
#define AFTER_UNKNOWN TIME_MAX

struct work {
    int64_t start_ns, end_ns;
    struct span call; /* only with a thread */
    int64_t after_ns; /* the end of the work that an event made it wait for; else TIME_MIN */
    uint32_t label, correlation;
    uint32_t stream, thread; /* the thread is NO_ID when the launch was not recorded */
    uint32_t previous;       /* in its stream, or NO_ID */
    uint32_t path;
    uint32_t stack; /* of its launch; 0 for most, which were not sampled */
    uint32_t batch; /* the graph launch or enqueue that it came with, or NO_ID */
    uint32_t line;  /* the stream that it counts with: its own, unless that is a helper */
    uint32_t model; /* or NO_ID */
    uint32_t frame; /* of its model, from 0 in order of time; NO_ID outside the whole ones */
    uint8_t
        entered; /* the depth of the outermost range whose first work in this stream it is; or 0 */
    bool computes; /* a kernel or a graph, not a copy or a memset */
};

/* Indexes into `works`, in order of start. */
struct work_list {
    uint32_t *items;
    size_t count, capacity;
};

struct workload {
    const struct trace *trace;
    uint32_t gpu, process; /* the process is NO_ID for all of them */
    const struct spans *judged;
    struct spans called;         /* the judged time, and before it the calls that led to its work */
    ARRAY(struct work) works;    /* in order of start */
    struct work_list *by_stream; /* by the trace's index */
    enum stream_kind *kinds;     /* likewise: the trace's, or else as stream_kinds.h infers */
    struct gpu size;             /* the GPU, as occupancy_assumed gives it */
    uint32_t residency;          /* the lane, or NO_ID */
    bool is_metered;             /* there are counters, and no sign of other work in them */
    uint32_t batches;
    struct paths *paths;
    struct waits *waits;
};

/* Lends the trace and the spans. False when memory runs out. Close it either way. */
bool workload_open(struct workload *load, const struct trace *trace, uint32_t gpu, uint32_t process,
                   const struct spans *judged);
void workload_close(struct workload *load);

/* The position in the list of the first work that starts after the time, or its count. */
size_t workload_after(const struct workload *load, const struct work_list *list, int64_t time_ns);
/* Whether the thread that launched `later` had waited for `earlier` to end first. */
bool workload_waited(const struct workload *load, const struct work *earlier,
                     const struct work *later);

static inline const struct work *workload_at(const struct workload *load,
                                             const struct work_list *list, size_t position)
{
    return position < list->count ? &load->works.items[list->items[position]] : NULL;
}

/* Pages of managed memory move by themselves: no call launches those copies. */
static inline bool work_is_launched(const struct work *work)
{
    return work->computes || work->correlation != 0;
}

static inline const struct work *workload_previous(const struct workload *load,
                                                   const struct work *work)
{
    return work->previous == NO_ID ? NULL : &load->works.items[work->previous];
}

static inline int64_t work_length_ns(const struct work *work)
{
    return work->end_ns - work->start_ns;
}

/* Of a kernel's time, or a part of it. */
static inline struct preemption workload_preemption(const struct workload *load,
                                                    const struct work *work, struct span run)
{
    return load->residency == NO_ID
               ? (struct preemption){0}
               : preemption_of(load->trace, load->residency, work->stream, run);
}

/* Whether the recording may hold the start of the program. Only dstop's own say that it does not.
 */
static inline bool workload_may_start(const struct workload *load, uint32_t process)
{
    return load->trace->origin != ORIGIN_DSTOP ||
           load->trace->processes.items[process].life.from_ns >= load->trace->window.from_ns;
}

/* The earliest sign of it. */
static inline int64_t work_launched_ns(const struct work *work)
{
    return work->thread == NO_ID ? work->start_ns : min_ns(work->start_ns, work->call.from_ns);
}

/* Correlation ids rise with each call of a process, and wrap. */
static inline bool correlation_before(uint32_t a, uint32_t b)
{
    return a != b && b - a < UINT32_C(1) << 31;
}

#endif
