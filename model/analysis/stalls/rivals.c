/* A trace does not say on which core a thread ran. But the thread that leaves a core just as a
 * waiting one gets it had that core. */
#include "model/analysis/stalls/rivals.h"

#include <stdio.h>

#include "model/analysis/summary/board.h"
#include "model/analysis/threads/states.h"
#include "model/naming/caption.h"
#include "model/naming/sites.h"

/* From one thread's last instant on a core to the next one's first. */
#define SWITCH_NS (30 * US_NS)
/* Work cannot take over twice as long, as in a stall, for a smaller fall of its clock. Less than
 * half is allowed for, since a reading may straddle the fall. */
#define FALLEN_SHARE 0.75

enum {
    WAITS_ASKED = 24,
    /* A thread that only passed through the core at the end of a wait did not hold it. */
    PASSING_PARTS = 8
};

/* The thread that ran for much of the wait, and gave up a core at its end; or just before, since
 * others may have been waiting for that core too. */
static uint32_t predecessor(const struct trace *trace, uint32_t waiter, struct span wait)
{
    uint32_t found = NO_ID;
    int64_t most_ns = span_length_ns(wait) / PASSING_PARTS;
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        const struct row *row = thread == waiter ? NULL : trace_thread_row(trace, thread, LANE_CPU);
        size_t after = row ? row_starting_from(row, wait.to_ns) : 0;
        if (after == 0)
            continue;
        struct slice turn = row_slice(row, after - 1);
        if (trace_label(trace, turn.label)->kind != SLICE_CPU ||
            turn.end_ns < wait.to_ns - SWITCH_NS - span_length_ns(wait) / PASSING_PARTS ||
            turn.end_ns > wait.to_ns + SWITCH_NS)
            continue;
        int64_t ran_ns = row_busy_ns(row, wait);
        found = ran_ns > most_ns ? thread : found;
        most_ns = max_ns(most_ns, ran_ns);
    }
    return found;
}

uint32_t rivals_for_core(const struct trace *trace, uint32_t thread, struct span span)
{
    struct span waits[WAITS_ASKED] = {0}; /* the longest */
    struct state_cursor cursor = states_open(trace, thread, span);
    for (struct state_run run, last = {.state = RUN_STATES}; states_next(&cursor, &run);
         last = run) {
        run.state = states_of(trace, run.slice); /* also inside a CUDA wait */
        if (run.state != STATE_CORE)
            continue;
        if (last.state == STATE_CORE)
            run.span.from_ns = last.span.from_ns;
        size_t slot = 0;
        for (size_t i = 0; i < WAITS_ASKED; i++) {
            bool same = waits[i].from_ns == run.span.from_ns;
            slot = same || span_length_ns(waits[i]) < span_length_ns(waits[slot]) ? i : slot;
            if (same)
                break;
        }
        if (span_length_ns(run.span) > span_length_ns(waits[slot]))
            waits[slot] = run.span;
    }
    uint32_t rivals[WAITS_ASKED], best = NO_ID;
    int64_t all_ns = 0, recorded_ns = 0, best_ns = 0;
    for (size_t i = 0; i < WAITS_ASKED; i++) {
        rivals[i] = span_length_ns(waits[i]) ? predecessor(trace, thread, waits[i]) : NO_ID;
        all_ns += span_length_ns(waits[i]);
        if (rivals[i] == NO_ID)
            continue;
        recorded_ns += span_length_ns(waits[i]);
        int64_t own_ns = 0;
        for (size_t k = 0; k <= i; k++)
            own_ns += rivals[k] == rivals[i] ? span_length_ns(waits[k]) : 0;
        best = own_ns > best_ns ? rivals[i] : best;
        best_ns = max_ns(best_ns, own_ns);
    }
    return recorded_ns > all_ns / 2 ? best : NO_ID;
}

static const struct row *work_of(const struct trace *trace, uint32_t stream)
{
    uint32_t lane = trace->streams.items[stream].lane;
    return lane != NO_ID && trace->lanes.items[lane].rows.count
               ? trace->lanes.items[lane].rows.items[0]
               : NULL;
}

/* How much more of the long frame than of a normal one the row fills. It may be NULL. */
static int64_t growth_ns(const struct row *row, struct contrast contrast)
{
    return row ? row_busy_ns(row, contrast.odd) -
                     row_busy_ns(row, contrast.normal) / contrast.frames
               : 0;
}

static int64_t delay_ns(struct contrast contrast)
{
    return span_length_ns(contrast.odd) - span_length_ns(contrast.normal) / contrast.frames;
}

/* How long the work after the stream's longest idle stretch had been launched before it began. */
static int64_t queued_ns(const struct trace *trace, uint32_t stream, struct span span)
{
    const struct row *row = work_of(trace, stream);
    struct span longest = {0}, idle = {span.from_ns, span.from_ns};
    struct slice next = {0};
    for (size_t at = row ? row_open_from(row, span.from_ns) : 0,
                end = row ? row_starting_from(row, span.to_ns) : 0;
         at < end; at++) {
        struct slice work = row_slice(row, at);
        idle.to_ns = work.start_ns;
        if (span_length_ns(idle) > span_length_ns(longest)) {
            longest = idle;
            next = work;
        }
        idle.from_ns = work.end_ns;
    }
    if (span_length_ns(longest) == 0)
        return 0;
    struct placed launch =
        correlation_launch(trace, trace->streams.items[stream].process, next, NO_ID);
    return launch.lane == NO_ID
               ? 0
               : span_length_ns(span_clip(longest, (struct span){launch.slice.end_ns, TIME_MAX}));
}

bool rivals_held_model(const struct trace *trace, const struct model *model,
                       struct contrast contrast)
{
    for (size_t i = 0; i < model->streams.count; i++) {
        uint32_t stream = model->streams.items[i];
        if (growth_ns(work_of(trace, stream), contrast) + queued_ns(trace, stream, contrast.odd) >
            delay_ns(contrast) / 2)
            return true;
    }
    return false;
}

bool rivals_held_thread(const struct trace *trace, uint32_t thread, struct contrast contrast)
{
    return growth_ns(trace_thread_row(trace, thread, LANE_CALLS), contrast) >
           delay_ns(contrast) / 2;
}

static uint32_t busiest_gpu(const struct trace *trace, uint32_t process, struct contrast contrast)
{
    uint32_t gpu = NO_ID;
    int64_t most_ns = 0;
    for (uint32_t id = trace_first_lane(trace, process, LANE_STREAM); id != NO_ID;
         id = trace->lanes.items[id].next) {
        uint32_t stream = trace->lanes.items[id].owner;
        const struct row *row = work_of(trace, stream);
        int64_t busy_ns =
            row ? row_busy_ns(row, contrast.odd) + row_busy_ns(row, contrast.normal) : 0;
        gpu = busy_ns > most_ns ? trace->streams.items[stream].gpu : gpu;
        most_ns = max_ns(most_ns, busy_ns);
    }
    return gpu;
}

static bool clock_fell(const struct trace *trace, uint32_t gpu, struct contrast contrast,
                       struct reason *reason)
{
    static const char *const stems[] = {"gpu", "memory"};
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s%.0d.clock", stems[i], trace->gpus.items[gpu].id);
        uint32_t meter = board_meter(trace, key);
        struct board_reading odd, normal;
        if (!board_read(trace, meter, contrast.odd, &odd) ||
            !board_read(trace, meter, contrast.normal, &normal) ||
            odd.mean >= FALLEN_SHARE * normal.mean)
            continue;
        reason->end = END_CLOCK;
        reason->low = odd.least;
        reason->normal = normal.mean;
        snprintf(reason->name, sizeof reason->name, "%s",
                 trace_text(trace, trace->meters.items[meter].name));
        return true;
    }
    return false;
}

/* Of the launch, or else of the last call before it that has a stack: the one that began its frame.
 */
static uint32_t launch_site(const struct trace *trace, struct placed launch)
{
    enum {
        CALLS_ASKED = 4096
    };
    const struct row *row = trace->lanes.items[launch.lane].rows.items[launch.row];
    size_t at = row_starting_from(row, launch.slice.start_ns + 1);
    for (size_t n = 0; at-- > 0 && n < CALLS_ASKED; n++) {
        uint32_t stack = trace_label(trace, row_slice(row, at).label)->stack;
        if (stack)
            return sites_or_library(trace, stack);
    }
    return 0;
}

void rivals_for_gpu(const struct trace *trace, uint32_t process, uint32_t gpu,
                    struct contrast contrast, struct reason *reason)
{
    reason->end = END_GPU;
    gpu = gpu == NO_ID ? busiest_gpu(trace, process, contrast) : gpu;
    uint32_t best = NO_ID;
    /* Under time slicing the bars of the one that waits are drawn out too, so another process's
     * stream that grew half as much comes first. */
    int64_t best_ns = delay_ns(contrast) / 4;
    for (uint32_t stream = 0; gpu != NO_ID && stream < trace->streams.count; stream++) {
        if (trace->streams.items[stream].gpu != gpu)
            continue;
        int64_t grown_ns = growth_ns(work_of(trace, stream), contrast);
        grown_ns /= trace->streams.items[stream].process == process ? 2 : 1;
        best = grown_ns >= best_ns && grown_ns > 0 ? stream : best;
        best_ns = max_ns(best_ns, grown_ns);
    }
    /* An idle GPU lowers its clock by itself, so a clock counts only while there is work. */
    if (best == NO_ID)
        return;
    const struct row *row = work_of(trace, best);
    reason->length_ns = row_busy_ns(row, contrast.odd);
    reason->usual_ns = row_busy_ns(row, contrast.normal) / contrast.frames;
    if (reason->usual_ns > 0 && clock_fell(trace, gpu, contrast, reason))
        return;
    struct slice work = row_slice(row, row_longest(row, row_open_from(row, contrast.odd.from_ns),
                                                   row_starting_from(row, contrast.odd.to_ns)));
    char buffer[CAPTION_BYTES];
    snprintf(reason->name, sizeof reason->name, "%s", caption_family(trace, work, buffer));
    struct placed launch =
        correlation_launch(trace, trace->streams.items[best].process, work, NO_ID);
    if (launch.lane != NO_ID) {
        reason->rival = trace->lanes.items[launch.lane].owner;
        reason->rival_site = launch_site(trace, launch);
    }
}
