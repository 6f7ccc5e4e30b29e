/* A kernel's context is the first of its process that holds the GPU in its time. A slice that
 * tells of a loss can push turns into a second row, so nothing here relies on their order. */
#include "model/analysis/work/preemption.h"

#include "model/analysis/work/spans.h"
#include "model/trace/coverage.h"

bool preemption_applies(const struct trace *trace, uint32_t gpu)
{
    return gpu != NO_ID && trace->gpus.items[gpu].id == 0;
}

uint32_t preemption_holder(const struct trace *trace, struct slice turn)
{
    for (uint32_t id = 0; turn.arg && id < trace->processes.count; id++) {
        const struct process *process = &trace->processes.items[id];
        if ((uint32_t)process->pid == turn.arg && process->life.from_ns <= turn.end_ns &&
            turn.start_ns <= process->life.to_ns)
            return id;
    }
    return NO_ID;
}

/* False if there is none, or records were lost in the span. */
static bool find_first_turn(const struct trace *trace, const struct lane *lane, uint32_t pid,
                            struct span run, struct slice *first)
{
    first->start_ns = TIME_MAX;
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        for (size_t at = row_open_from(row, run.from_ns), end = row_starting_from(row, run.to_ns);
             at < end; at++) {
            struct slice slice = row_slice(row, at);
            if (trace_label(trace, slice.label)->kind != SLICE_RESIDENT)
                return false;
            if (slice.arg == pid && slice.start_ns < first->start_ns)
                *first = slice;
        }
    }
    return first->start_ns != TIME_MAX;
}

static void add_turn(const struct trace *trace, struct slice turn, int64_t length_ns,
                     struct preemption *found)
{
    uint32_t holder = preemption_holder(trace, turn);
    found->turns++;
    found->away_ns += length_ns;
    if (holder == NO_ID || !coverage_recorded(trace, holder, SOURCE_KERNELS))
        found->untraced_ns += length_ns;
}

struct preemption preemption_of(const struct trace *trace, uint32_t residency, uint32_t stream,
                                struct span run)
{
    const struct stream *own = &trace->streams.items[stream];
    struct preemption found = {0};
    struct slice first;
    if (residency == NO_ID || !preemption_applies(trace, own->gpu))
        return found;
    const struct lane *lane = &trace->lanes.items[residency];
    if (!find_first_turn(trace, lane, (uint32_t)trace->processes.items[own->process].pid, run,
                         &first))
        return found;
    struct span hull = SPAN_NONE;
    uint32_t all_turns = 0;
    int64_t left_ns = span_length_ns(run), held_ns = 0;
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        for (size_t at = row_open_from(row, run.from_ns), end = row_starting_from(row, run.to_ns);
             at < end; at++) {
            struct slice turn = row_slice(row, at);
            struct span inside = span_clip(slice_span(turn), run);
            /* In a damaged file, turns can overlap. */
            int64_t length_ns = min_ns(span_length_ns(inside), left_ns - held_ns);
            hull = span_hull(hull, inside);
            held_ns += length_ns;
            all_turns++;
            if (turn.arg != first.arg ||
                trace_label(trace, turn.label)->event != trace_label(trace, first.label)->event)
                add_turn(trace, turn, length_ns, &found);
        }
    }
    found.known = true;
    if (found.turns == 0)
        return found;
    found.switches = all_turns - 1;
    found.switch_ns = min_ns(max_ns(span_length_ns(hull) - held_ns, 0),
                             found.switches * PREEMPTION_LONGEST_SWITCH_NS);
    found.away_ns += found.switch_ns;
    found.cut_turn_ns = first.end_ns < run.to_ns ? first.end_ns - first.start_ns : 0;
    return found;
}
