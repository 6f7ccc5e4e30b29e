/* Why work that had been launched did not run. The reasons are tried from the surest down. */
#include "model/analysis/verdict/blame.h"
#include "model/analysis/work/occupancy.h"

/* From a launch, or from the end of the kernel before it, to a start on a free GPU. */
#define LATENCY_NS (30 * US_NS)
#define FILLS 0.75

enum {
    FENCE_LOOK_AHEAD = 32,
    /* With no figures for the GPU, a grid of this many blocks is taken to fill it. */
    MANY_BLOCKS = 1024,
};

static const struct stream *stream_of(const struct question *question, const struct work *work)
{
    return &question->load->trace->streams.items[work->stream];
}

static bool in_one_context(const struct stream *a, const struct stream *b)
{
    return a->process == b->process && a->context == b->context;
}

/* Another model's work stands ahead of it in its own stream. */
static const struct work *ahead_in_stream(const struct question *question)
{
    const struct work *next = question->answer.next, *running = question->answer.running;
    const struct work *ahead = workload_previous(question->load, next);
    if (next->stream == running->stream)
        return running;
    return ahead && ahead->end_ns > question->answer.time_ns && ahead->model != next->model &&
                   ahead->model != NO_ID && ahead->computes &&
                   stream_of(question, next)->kind != STREAM_DEFAULT
               ? ahead
               : NULL;
}

/* Work on the legacy default stream that lies between the running work and the next. */
static const struct work *fence_between(const struct question *question, bool trust_unknown)
{
    const struct work *next = question->answer.next, *running = question->answer.running;
    const struct stream *own = stream_of(question, next), *other = stream_of(question, running);
    if (!in_one_context(own, other) || next->start_ns < running->end_ns ||
        own->kind == STREAM_NON_BLOCKING || other->kind == STREAM_NON_BLOCKING ||
        (!trust_unknown && (own->kind == STREAM_UNKNOWN || other->kind == STREAM_UNKNOWN)))
        return NULL;
    if (own->kind == STREAM_DEFAULT || other->kind == STREAM_DEFAULT)
        return own->kind == STREAM_DEFAULT ? next : running;
    for (size_t i = 1; i <= FENCE_LOOK_AHEAD && running + i < next; i++)
        if (stream_of(question, running + i)->kind == STREAM_DEFAULT &&
            in_one_context(own, stream_of(question, running + i)) &&
            correlation_before(running[i].correlation, next->correlation))
            return running + i;
    return NULL;
}

/* An event recorded on the default stream, or a wait given to it, fences as its work does. */
static bool is_fenced_by_event(const struct question *question)
{
    const struct trace *trace = question->load->trace;
    const struct work *next = question->answer.next, *running = question->answer.running;
    const struct stream *own = stream_of(question, next), *other = stream_of(question, running);
    uint32_t id = trace->processes.items[own->process].sync_lane;
    if (id == NO_ID || trace->lanes.items[id].rows.count == 0 || !in_one_context(own, other) ||
        own->kind != STREAM_BLOCKING || other->kind != STREAM_BLOCKING ||
        running->thread == NO_ID || next->start_ns < running->end_ns)
        return false;
    const struct row *row = trace->lanes.items[id].rows.items[0];
    size_t first = row_starting_from(row, running->call.from_ns);
    size_t end = row_starting_from(row, next->call.to_ns);
    for (size_t i = first; i < end && i < first + FENCE_LOOK_AHEAD; i++) {
        const struct label *fact = trace_label(trace, row_slice(row, i).label);
        if ((fact->kind == SLICE_SYNC_RECORD || fact->kind == SLICE_SYNC_WAIT) &&
            fact->stream - 1 < trace->streams.count &&
            trace->streams.items[fact->stream - 1].kind == STREAM_DEFAULT)
            return true;
    }
    return false;
}

/* It waited for an event, and though the trace does not say whose, the timing fits. */
static bool waits_for_some_event(const struct question *question)
{
    const struct work *next = question->answer.next;
    const struct work *ahead = workload_previous(question->load, next);
    if (next->start_ns < question->answer.running->end_ns)
        return false;
    if (next->after_ns != TIME_MIN || next->thread == NO_ID)
        return next->after_ns == AFTER_UNKNOWN;
    const struct trace *trace = question->load->trace;
    bool has_facts = trace->processes.items[stream_of(question, next)->process].sync_lane != NO_ID;
    return !has_facts && ahead && ahead->thread != NO_ID &&
           waits_for_event(question->load->waits, next->thread,
                           (struct span){ahead->call.to_ns, next->call.from_ns});
}

static bool was_kept_waiting(const struct question *question)
{
    const struct work *next = question->answer.next;
    const struct work *ahead = workload_previous(question->load, next);
    int64_t ready_ns = next->thread == NO_ID ? TIME_MIN : next->call.to_ns;
    return next->start_ns - max_ns(ready_ns, ahead ? ahead->end_ns : TIME_MIN) > LATENCY_NS;
}

static bool is_crowded_out(const struct question *question)
{
    const struct trace *trace = question->load->trace;
    const struct work *running = question->answer.running, *next = question->answer.next;
    const struct gpu *gpu = &trace->gpus.items[question->load->gpu];
    const struct label *kernel = trace_label(trace, running->label);
    double fill = occupancy_share(gpu, kernel), blocks = occupancy_blocks(kernel);
    /* Two green contexts have SMs of their own. */
    if (!next->computes ||
        (stream_of(question, next)->green_parent &&
         !in_one_context(stream_of(question, next), stream_of(question, running))))
        return false;
    if (fill >= FILLS)
        return was_kept_waiting(question) || next->start_ns + 2 * US_NS >= running->end_ns;
    /* A block on every SM can leave too little of any for a large block of another kernel. */
    return was_kept_waiting(question) &&
           blocks >= (gpu->sm_count ? FILLS * gpu->sm_count : MANY_BLOCKS);
}

void blame_device(struct question *question)
{
    const struct work *running = question->answer.running, *next = question->answer.next, *culprit;
    int64_t time_ns = question->answer.time_ns;
    if (!trace_streams_share(question->load->trace, running->stream, next->stream))
        blame_on_work(question, CAUSE_TIME_SLICING, HOLD_CROWD, running);
    else if ((culprit = ahead_in_stream(question)))
        blame_on_work(question, CAUSE_SHARED_STREAM, HOLD_FIRM, culprit);
    else if (question->last && question->last->end_ns > time_ns)
        blame_on_work(question, CAUSE_STARVED, HOLD_NONE, question->last);
    else if (next->after_ns > time_ns && next->after_ns != AFTER_UNKNOWN)
        blame_on_work(question, CAUSE_EVENT_WAIT, HOLD_FIRM, next);
    else if ((culprit = fence_between(question, false)) || is_fenced_by_event(question))
        blame_on_work(question, CAUSE_DEFAULT_STREAM, HOLD_FIRM, culprit ? culprit : next);
    else if (waits_for_some_event(question))
        blame_on_work(question, CAUSE_EVENT_WAIT, HOLD_FIRM, next);
    else if (is_crowded_out(question))
        blame_on_work(question, CAUSE_GPU_FULL, HOLD_CROWD, running);
    else if (!next->computes)
        blame_on_work(question, CAUSE_STARVED, HOLD_NONE, next);
    else if (!was_kept_waiting(question) && work_length_ns(next) < LATENCY_NS)
        blame_on_work(question, CAUSE_LAUNCH_BOUND, HOLD_CROWD, next);
    else if (!was_kept_waiting(question))
        blame_on_work(question, CAUSES, HOLD_NONE, next);
    else if ((culprit = fence_between(question, true)))
        blame_on_work(question, CAUSE_DEFAULT_STREAM, HOLD_FIRM, culprit);
    else
        blame_on_work(question, CAUSES, HOLD_CROWD, next);
}
