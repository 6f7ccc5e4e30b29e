/* A run becomes a slice when it ends. All runs are also cut at one tick, a few times a second, and
 * the coverage moves to that tick: a live view and a killed recorder lack no more than that. */
#include "capture/python/python_runs.h"

#include <stdlib.h>

#include "model/base/clock.h"

enum {
    CUT_NS = 200 * MS_NS,
    LATE_PERIODS = 5,       /* a sample does not stand for longer */
    STALL_NS = 500 * MS_NS, /* this long beyond that with no sample is a loss */
    SAMPLED_SOURCES = 1 << SOURCE_STACKS | 1 << SOURCE_GIL
};

/* Its last sample is the last tick's. Times are the trace's. */
struct sample_run {
    int32_t tid; /* 0 for none */
    uint32_t label;
    int64_t start_ns;
};

struct stacked_thread {
    int32_t tid;
    ARRAY(uint32_t) links; /* outermost first */
    struct sample_run run;
    bool torn;
    uint64_t changed_take;
};

struct python_runs {
    struct trace *trace;
    uint32_t process, gil_label, gc_label;
    int64_t zero_ns;
    ARRAY(struct stacked_thread) threads;
    struct sample_run gil, gc;
    int64_t last_ns, period_ns; /* of the last tick; the period is 0 before the first */
    struct span covered;
    uint64_t takes;
};

struct python_runs *python_runs_open(struct trace *trace, int64_t zero_ns)
{
    struct python_runs *runs = calloc(1, sizeof *runs);
    if (!runs)
        return NULL;
    runs->trace = trace;
    runs->zero_ns = zero_ns;
    runs->last_ns = clock_now_ns() - zero_ns;
    runs->gil_label = trace_add_label(trace, &(struct label){.kind = SLICE_GIL});
    runs->gc_label = trace_add_label(trace, &(struct label){.kind = SLICE_GC});
    return runs;
}

static void end_run(struct python_runs *runs, struct sample_run *run, enum lane_kind kind,
                    int64_t end_ns)
{
    struct trace *trace = runs->trace;
    uint32_t lane =
        run->tid ? trace_lane(trace, kind, trace_thread(trace, runs->process, run->tid)) : NO_ID;
    int64_t start_ns = run->start_ns;
    /* Native samples share the lane of a thread that enters Python only at times. */
    if (lane != NO_ID && kind == LANE_STACKS)
        start_ns = max_ns(start_ns, trace->lanes.items[lane].added_to_ns);
    uint32_t sampled_us = (uint32_t)(max_ns(runs->last_ns - start_ns, 0) / 1000);
    if (lane != NO_ID && start_ns < end_ns)
        trace_add_slice(trace, lane, (struct slice){start_ns, end_ns, run->label, sampled_us});
    run->start_ns = end_ns;
}

/* Ends every run at `end_ns`, and lets it go on from `resume_ns`. */
static void cut(struct python_runs *runs, int64_t end_ns, int64_t resume_ns)
{
    for (size_t i = 0; i < runs->threads.count; i++) {
        end_run(runs, &runs->threads.items[i].run, LANE_STACKS, end_ns);
        runs->threads.items[i].run.start_ns = resume_ns;
    }
    end_run(runs, &runs->gil, LANE_GIL, end_ns);
    end_run(runs, &runs->gc, LANE_GIL, end_ns);
    runs->gil.start_ns = runs->gc.start_ns = runs->covered.to_ns = resume_ns;
}

static struct stacked_thread *find_thread(const struct python_runs *runs, int32_t tid)
{
    for (size_t i = 0; i < runs->threads.count; i++)
        if (runs->threads.items[i].tid == tid)
            return &runs->threads.items[i];
    return NULL;
}

static uint32_t innermost(const struct stacked_thread *thread)
{
    return thread->links.count ? thread->links.items[thread->links.count - 1] : 0;
}

static bool take_change(struct python_runs *runs, const struct batch_change *change,
                        const struct python_batch *batch, size_t first_frame, int64_t time_ns)
{
    struct trace *trace = runs->trace;
    if (!find_thread(runs, change->tid) &&
        !ARRAY_PUSH(runs->threads, (struct stacked_thread){.tid = change->tid}))
        return false;
    struct stacked_thread *thread = find_thread(runs, change->tid);
    if (change->kept > thread->links.count ||
        !ARRAY_RESERVE(thread->links, (size_t)change->kept + change->added))
        return false;
    thread->links.count = change->kept;
    for (uint32_t i = 0; i < change->added; i++) {
        const struct batch_frame *frame = &batch->frames.items[first_frame + i];
        uint32_t link = trace_add_frame(
            trace, (struct stack_frame){
                       .caller = innermost(thread),
                       .function = trace_add_text(trace, batch->text.items + frame->function),
                       .file = trace_add_text(trace, batch->text.items + frame->file),
                       .line = frame->line});
        thread->links.items[thread->links.count++] = link;
    }
    end_run(runs, &thread->run, LANE_STACKS, time_ns);
    thread->run.tid = 0;
    if (innermost(thread) && innermost(thread) != NO_ID) {
        struct label label = {.kind = SLICE_STACK, .stack = innermost(thread)};
        thread->run = (struct sample_run){thread->tid, trace_add_label(trace, &label), time_ns};
    }
    thread->torn = change->torn;
    thread->changed_take = runs->takes;
    return true;
}

static void hand_over(struct python_runs *runs, struct sample_run *run, int32_t tid, uint32_t label,
                      int64_t time_ns)
{
    if (run->tid == tid)
        return;
    end_run(runs, run, LANE_GIL, time_ns);
    *run = (struct sample_run){tid, label, time_ns};
}

static void begin_tick(struct python_runs *runs, int64_t time_ns)
{
    int64_t due_ns = runs->last_ns + runs->period_ns;
    int64_t late_ns = time_ns - runs->last_ns - LATE_PERIODS * runs->period_ns;
    if (runs->period_ns == 0) {
        runs->covered = (struct span){time_ns, time_ns};
    } else if (late_ns > 0) {
        cut(runs, due_ns, time_ns);
        if (late_ns > STALL_NS)
            trace_add_loss(runs->trace,
                           (struct loss){runs->process,
                                         NO_ID,
                                         SAMPLED_SOURCES,
                                         {due_ns, time_ns},
                                         (uint64_t)((time_ns - due_ns) / runs->period_ns)});
    } else if (time_ns - runs->covered.to_ns >= CUT_NS) {
        cut(runs, time_ns, time_ns);
    }
}

static void cover(const struct python_runs *runs)
{
    struct process *process = &runs->trace->processes.items[runs->process];
    for (unsigned source = 0; runs->period_ns && source < SOURCE_COUNT; source++) {
        struct span *covered = &process->covered[source];
        if (!(SAMPLED_SOURCES >> source & 1))
            continue;
        if (span_length_ns(*covered) <= 0)
            covered->from_ns = runs->covered.from_ns;
        covered->to_ns = max_ns(covered->from_ns, runs->covered.to_ns);
    }
}

static void forget_departed(struct python_runs *runs)
{
    size_t kept = 0;
    for (size_t i = 0; i < runs->threads.count; i++) {
        const struct stacked_thread thread = runs->threads.items[i];
        if (thread.links.count > 0 || thread.torn || runs->takes - thread.changed_take < 2)
            runs->threads.items[kept++] = thread;
        else
            free(thread.links.items);
    }
    runs->threads.count = kept;
}

void python_runs_take(struct python_runs *runs, uint32_t process, const struct python_batch *batch)
{
    size_t change = 0, frame = 0;
    runs->process = process;
    runs->takes++;
    runs->trace->failed |= batch->failed;
    for (size_t i = 0; i < batch->ticks.count && !runs->trace->failed; i++) {
        const struct batch_tick *tick = &batch->ticks.items[i];
        int64_t time_ns = tick->time_ns - runs->zero_ns;
        begin_tick(runs, time_ns);
        for (size_t end = change + tick->changes; change < end; change++) {
            runs->trace->failed |=
                !take_change(runs, &batch->changes.items[change], batch, frame, time_ns);
            frame += batch->changes.items[change].added;
        }
        hand_over(runs, &runs->gil, tick->holder_tid, runs->gil_label, time_ns);
        hand_over(runs, &runs->gc, tick->collecting ? tick->holder_tid : 0, runs->gc_label,
                  time_ns);
        runs->last_ns = time_ns;
        runs->period_ns = tick->period_ns;
    }
    forget_departed(runs);
    cover(runs);
}

void python_runs_close(struct python_runs *runs, uint32_t process)
{
    if (!runs)
        return;
    int64_t now_ns = clock_now_ns() - runs->zero_ns;
    bool in_time = now_ns - runs->last_ns < 2 * runs->period_ns;
    int64_t end_ns = in_time ? now_ns : runs->last_ns + runs->period_ns;
    runs->process = process;
    cut(runs, end_ns, end_ns);
    cover(runs);
    for (size_t i = 0; i < runs->threads.count; i++)
        free(runs->threads.items[i].links.items);
    free(runs->threads.items);
    free(runs);
}

bool python_runs_has_thread(const struct python_runs *runs, int32_t tid)
{
    return find_thread(runs, tid);
}

int64_t python_runs_last_ns(const struct python_runs *runs)
{
    return runs->last_ns;
}
