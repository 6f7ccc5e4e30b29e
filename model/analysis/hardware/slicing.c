/* One walk over the turns. Two that follow each other in whole time, and are of two contexts, make
 * a switch. */
#include "model/analysis/hardware/slicing.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/hardware/whole_time.h"
#include "model/analysis/work/preemption.h"
#include "model/base/quantile.h"
#include "model/trace/coverage.h"
#include "model/trace/merge.h"

/* As the kernel cuts that name short. Its context does its clients' work. */
#define MPS_SERVER "nvidia-cuda-mps"

struct turn_walk {
    const struct trace *trace;
    struct texts *texts;
    struct slicing *slicing;
    struct spans whole;
    struct intern *keys; /* numbered as the holders are */
    ARRAY(int64_t) turns_ns, gaps_ns;
    int64_t switching_ns;
    struct slice last; /* its label is NO_ID at first */
};

static bool is_traced(const struct trace *trace, uint32_t process, const char *name)
{
    bool serves = strncmp(name, MPS_SERVER, strlen(MPS_SERVER)) == 0;
    for (size_t id = 0; serves && id < trace->processes.count; id++)
        if (trace->processes.items[id].flags & PROCESS_MPS)
            return true;
    return process != NO_ID && coverage_recorded(trace, process, SOURCE_KERNELS);
}

/* NULL when memory runs out. */
static struct holder_figures *holder_of(struct turn_walk *walk, struct slice turn)
{
    const struct trace *trace = walk->trace;
    uint32_t name = trace_label(trace, turn.label)->name;
    uint32_t key[] = {turn.arg, turn.arg ? 0 : name}, id = intern_add(walk->keys, key, sizeof key);
    if (id < walk->slicing->holders.count)
        return &walk->slicing->holders.items[id];
    struct holder_figures holder = {.pid = (int32_t)(turn.arg & INT32_MAX),
                                    .process = preemption_holder(trace, turn)};
    name = name || holder.process == NO_ID ? name : trace->processes.items[holder.process].name;
    holder.name = texts_brief(walk->texts, trace_text(trace, name));
    holder.traced = is_traced(trace, holder.process, holder.name);
    return id != NO_ID && ARRAY_PUSH(walk->slicing->holders, holder)
               ? &walk->slicing->holders.items[id]
               : NULL;
}

static bool share_context(const struct trace *trace, struct slice a, struct slice b)
{
    return a.label != NO_ID && a.arg == b.arg &&
           trace_label(trace, a.label)->event == trace_label(trace, b.label)->event;
}

static bool add_switch(struct turn_walk *walk, struct slice next)
{
    struct slice last = walk->last;
    if (last.label == NO_ID || last.end_ns > next.start_ns ||
        share_context(walk->trace, last, next) ||
        !whole_time_holds(&walk->whole, (struct span){last.end_ns, next.start_ns}))
        return true;
    int64_t gap_ns = next.start_ns - last.end_ns;
    walk->slicing->switches++;
    walk->switching_ns += gap_ns <= PREEMPTION_LONGEST_SWITCH_NS ? gap_ns : 0;
    return (gap_ns > PREEMPTION_LONGEST_SWITCH_NS || ARRAY_PUSH(walk->gaps_ns, gap_ns)) &&
           (!whole_time_holds(&walk->whole, slice_span(last)) ||
            ARRAY_PUSH(walk->turns_ns, last.end_ns - last.start_ns));
}

static bool add_turn(struct turn_walk *walk, struct slice turn)
{
    /* In a damaged file, turns can overlap. */
    int64_t from_ns = max_ns(turn.start_ns, walk->last.end_ns);
    int64_t held_ns = spans_within_ns(&walk->whole, (struct span){from_ns, turn.end_ns});
    if (held_ns == 0)
        return true;
    struct holder_figures *holder = holder_of(walk, turn);
    if (!holder || !add_switch(walk, turn))
        return false;
    /* A long turn is stored in parts. */
    if (walk->last.end_ns == turn.start_ns && share_context(walk->trace, walk->last, turn))
        turn.start_ns = walk->last.start_ns;
    else
        holder->turns++;
    holder->held_ns += held_ns;
    walk->last = turn;
    return true;
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder_figures *a = left, *b = right;
    if (a->held_ns != b->held_ns)
        return a->held_ns > b->held_ns ? -1 : 1;
    return a->pid != b->pid ? (a->pid > b->pid) - (a->pid < b->pid) : strcmp(a->name, b->name);
}

static void sum_up(struct turn_walk *walk)
{
    struct slicing *slicing = walk->slicing;
    double known_ns = (double)slicing->known_ns;
    int64_t left_ns = slicing->known_ns - walk->switching_ns;
    for (size_t i = 0; i < slicing->holders.count; i++) {
        struct holder_figures *holder = &slicing->holders.items[i];
        holder->share = (double)holder->held_ns / known_ns;
        slicing->untraced_share += holder->traced ? 0 : holder->share;
        left_ns -= holder->held_ns;
    }
    if (slicing->holders.count > 0)
        qsort(slicing->holders.items, slicing->holders.count, sizeof *slicing->holders.items,
              compare_holders);
    slicing->switches_hz = (double)slicing->switches * SECOND_NS / known_ns;
    slicing->switching_share = (double)walk->switching_ns / known_ns;
    slicing->unknown_share = (double)max_ns(left_ns, 0) / known_ns;
    if (walk->turns_ns.count > 0)
        slicing->turn_ns = quantile_of(walk->turns_ns.items, walk->turns_ns.count, 50);
    if (walk->gaps_ns.count > 0)
        slicing->switch_ns = quantile_of(walk->gaps_ns.items, walk->gaps_ns.count, 50);
}

bool slicing_measure(const struct trace *trace, struct span span, struct texts *texts,
                     struct slicing *slicing)
{
    uint32_t lane = hardware_residency(trace);
    *slicing = (struct slicing){.turn_ns = UNMEASURED, .switch_ns = UNMEASURED};
    if (lane == NO_ID || trace->meters.items[trace->lanes.items[lane].owner].absent)
        return true;
    struct turn_walk walk = {trace, texts, slicing, .keys = intern_open(),
                             .last = {TIME_MIN, TIME_MIN, NO_ID, 0}};
    struct merge merge = {0};
    bool ok = walk.keys && whole_time_find(trace, lane, span, &walk.whole) &&
              merge_add_lane(&merge, trace, lane, span);
    for (struct placed at; ok && merge_next(&merge, &at);)
        ok =
            trace_label(trace, at.slice.label)->kind != SLICE_RESIDENT || add_turn(&walk, at.slice);
    slicing->known_ns = spans_length_ns(&walk.whole);
    if (ok && slicing->known_ns > 0)
        sum_up(&walk);
    merge_release(&merge);
    intern_close(walk.keys);
    free(walk.whole.items);
    free(walk.turns_ns.items);
    free(walk.gaps_ns.items);
    return ok;
}
