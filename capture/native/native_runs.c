/* A thread's runs never overlap: each ends no later than the next one's first sample. */
#include "capture/native/native_runs.h"

void native_runs_end(struct native_runs *runs, struct native_run *open, int64_t time_ns)
{
    open->until_ns = min_ns(open->until_ns, time_ns);
    if (open->stack && !ARRAY_PUSH(runs->held, *open))
        runs->trace->failed = true;
    open->stack = 0;
}

void native_runs_extend(struct native_run *open, int64_t time_ns, int64_t reach_ns)
{
    open->last_ns = time_ns;
    open->until_ns = time_ns + reach_ns;
}

void native_runs_add(struct native_runs *runs, struct native_run *open, uint32_t stack,
                     uint16_t seen, int64_t time_ns, int64_t reach_ns)
{
    if (time_ns < (open->stack ? open->last_ns : open->until_ns))
        return;
    if (stack != open->stack || seen != open->seen || time_ns > open->until_ns) {
        native_runs_end(runs, open, time_ns);
        open->stack = stack;
        open->seen = seen;
        open->first_ns = time_ns;
    }
    native_runs_extend(open, time_ns, reach_ns);
}

void native_runs_split(struct native_runs *runs, struct native_run *open)
{
    struct native_run part = *open;
    if (open->last_ns > open->first_ns)
        native_runs_end(runs, &part, open->last_ns);
    open->first_ns = open->last_ns;
}

void native_runs_withdraw(struct native_runs *runs, struct native_run *open, int64_t time_ns)
{
    native_runs_end(runs, open, time_ns);
    for (size_t i = 0; i < runs->held.count; i++)
        if (runs->held.items[i].tid == open->tid)
            runs->held.items[i].until_ns = min_ns(runs->held.items[i].until_ns, time_ns);
}

static void add_slice(const struct native_runs *runs, uint32_t process, struct native_run run)
{
    struct trace *trace = runs->trace;
    if (run.until_ns <= run.first_ns)
        return;
    int64_t seen_us = (min_ns(run.last_ns, run.until_ns) - run.first_ns) / US_NS;
    uint32_t label = trace_add_label(
        trace, &(struct label){.kind = SLICE_STACK, .stack = run.stack, .flags = run.seen});
    if (label != NO_ID && trace_label(trace, label)->stack)
        trace_add_slice(trace,
                        trace_lane(trace, LANE_STACKS, trace_thread(trace, process, run.tid)),
                        (struct slice){run.first_ns - runs->zero_ns, run.until_ns - runs->zero_ns,
                                       label, (uint32_t)min_ns(seen_us, INT32_MAX)});
}

int64_t native_runs_release(struct native_runs *runs, uint32_t process, int64_t time_ns)
{
    int64_t first_ns = time_ns;
    size_t kept = 0;
    for (size_t i = 0; i < runs->held.count; i++) {
        struct native_run run = runs->held.items[i];
        if (run.until_ns <= time_ns) {
            add_slice(runs, process, run);
        } else {
            first_ns = min_ns(first_ns, run.first_ns);
            runs->held.items[kept++] = run;
        }
    }
    runs->held.count = kept;
    return first_ns;
}
