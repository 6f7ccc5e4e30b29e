/* Gathers the stalls of everything that repeats. One event holds up many stages, so the gaps of a
 * process that coincide, or overlap and have one culprit, are one stall. */
#include "model/analysis/stalls/stalls.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/analysis/stalls/account.h"
#include "model/analysis/stalls/inquest.h"
#include "model/analysis/stalls/lapses.h"
#include "model/analysis/stalls/overrun.h"
#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"

enum {
    /* For each process. It bounds the time that explaining takes, and the report's size. */
    MOST_STALLS = 500,
    /* A loop that runs for less than one part in this many only polls. */
    POLLING_PARTS = 50
};

typedef ARRAY(struct stall) stall_list;

struct census {
    const struct trace *trace;
    stall_list all;
    stall_list rests; /* this process's waits that are no stalls if they repeat */
    size_t first;     /* of this process's */
    size_t omitted;
    bool bounded;            /* the user has said what is too long */
    bool wants_polls;        /* and there is nothing but loops that they could mean */
    ARRAY(struct span) seen; /* gaps that have been looked into, whatever came of it */
};

/* Those with the best claim to name a stall come first. */
static int compare_lapses(const void *left, const void *right)
{
    const struct lapse *a = left, *b = right;
    int64_t a_ns = span_length_ns(a->contrast.odd), b_ns = span_length_ns(b->contrast.odd);
    if (a->pulse->kind != b->pulse->kind)
        return a->pulse->kind > b->pulse->kind ? -1 : 1;
    if (a->inside != b->inside)
        return a->inside ? -1 : 1;
    if (a_ns != b_ns)
        return a_ns > b_ns ? -1 : 1;
    if (a->pulse != b->pulse)
        return a->pulse < b->pulse ? -1 : 1;
    return a->contrast.odd.from_ns < b->contrast.odd.from_ns ? -1 : 1;
}

static int compare_stalls(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    int64_t a_ns = span_length_ns(a->span), b_ns = span_length_ns(b->span);
    if (a_ns != b_ns)
        return a_ns > b_ns ? -1 : 1;
    if (a->span.from_ns != b->span.from_ns)
        return a->span.from_ns < b->span.from_ns ? -1 : 1;
    return (a->process > b->process) - (a->process < b->process);
}

static bool coincides(const struct census *census, struct span span)
{
    for (size_t i = 0; i < census->seen.count; i++) {
        struct span seen = census->seen.items[i];
        if (span_length_ns(span_clip(seen, span)) >
            max_ns(span_length_ns(seen), span_length_ns(span)) / 2)
            return true;
    }
    return false;
}

static bool is_echo(const struct census *census, const struct stall *stall)
{
    for (size_t i = census->first; i < census->all.count; i++) {
        const struct stall *known = &census->all.items[i];
        if (span_length_ns(span_clip(known->span, stall->span)) > 0 &&
            (stall->culprit == known->culprit || stall->culprit == NO_ID ||
             stall->thread == known->thread || stall->cause == known->cause))
            return true;
    }
    return false;
}

/* Where the thread was in its normal frames. What holds up a frame may hold up the sampler too, so
 * earlier frames stand in for those that have no sample. Free the items. */
static site_times loop_sites(const struct trace *trace, const struct lapse *lapse)
{
    struct span normal = lapse->contrast.normal;
    site_times sites = {0};
    if (samples_sites(trace, lapse->thread, normal, &sites) && sites.count == 0)
        samples_sites(trace, lapse->thread,
                      (struct span){lapse->pulse->known.from_ns, normal.to_ns}, &sites);
    return sites;
}

static bool is_in_loop(const struct trace *trace, const struct lapse *lapse, uint32_t site)
{
    site_times sites = loop_sites(trace, lapse);
    bool found = false;
    for (size_t i = 0; i < sites.count; i++)
        found |= sites_same(trace, sites.items[i].site, site);
    free(sites.items);
    return found;
}

static bool is_users_loop(const struct trace *trace, const struct lapse *lapse)
{
    site_times sites = loop_sites(trace, lapse);
    bool found = false;
    for (size_t i = 0; i < sites.count; i++)
        found |= sites_of(trace, sites.items[i].stack) != 0;
    free(sites.items);
    return found;
}

static void consider(struct placed *best, struct placed other, struct span span)
{
    int64_t own_ns = span_length_ns(span_clip(span, slice_span(other.slice)));
    if (own_ns > span_length_ns(span) / 2)
        *best = other;
}

/* The innermost slice of a thread's lane that fills most of the span; else `best` stays. */
static void find_slice(const struct trace *trace, uint32_t thread, enum lane_kind kind,
                       struct span span, struct placed *best)
{
    uint32_t id = thread == NO_ID ? NO_ID : trace->threads.items[thread].lanes[kind];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    for (uint32_t depth = 0; lane && depth < lane->rows.count; depth++) {
        const struct row *row = lane->rows.items[depth];
        size_t at = row_open_from(row, span.from_ns + span_length_ns(span) / 2);
        if (at < row_count(row))
            consider(best, (struct placed){id, depth, row_slice(row, at)}, span);
    }
    for (uint32_t depth = 0; lane && depth < lane->open.count; depth++)
        consider(best, (struct placed){id, depth, lane->open.items[depth]}, span);
}

static bool is_in_stage(const struct trace *trace, uint32_t thread, struct span span)
{
    struct placed at = {.lane = NO_ID};
    find_slice(trace, thread, LANE_SPANS, span, &at);
    find_slice(trace, thread, LANE_RANGES, span, &at);
    enum slice_kind kind =
        at.lane == NO_ID ? SLICE_TRANSIT : trace_label(trace, at.slice.label)->kind;
    return kind != SLICE_ELEMENT_WAIT && kind != SLICE_TRANSIT;
}

/* Whether frames that have stopped coming are a hang, and not a loop that has finished. */
static bool hangs(const struct census *census, const struct lapse *lapse,
                  const struct reason *reason, const struct stall *stall)
{
    const struct trace *trace = census->trace;
    if (lapse->thread == NO_ID)
        return false;
    if (lapse->playing || lapse->inside)
        return true;
    if (reason->state == RUN_STATES)
        return reason->end == END_GPU;
    /* At the end of a stream or a graph, the threads wait for others or for a timer of their own.
     */
    enum pulse_kind kind = lapse->pulse->kind;
    if (kind == PULSE_SINK || kind == PULSE_ELEMENT || lapse->pulse->scheduled)
        return stall->cause != STALL_UNKNOWN && stall->cause != STALL_INPUT &&
               (stall->cause != STALL_WORK || is_in_stage(trace, stall->culprit, stall->span));
    /* Whoever waits for a gap wants to see any wait in their own code. */
    if (census->bounded && reason->state != STATE_RUNNING && sites_of(trace, reason->held_site))
        return true;
    return reason->through != STALL_UNKNOWN || reason->end == END_CORE || reason->end == END_GPU ||
           (reason->held_site && is_in_loop(trace, lapse, reason->held_site));
}

/* A loop with no ranges that hardly runs is waiting for a job, and doing one is no stall. */
static bool only_polls(const struct trace *trace, const struct lapse *lapse)
{
    int64_t time_ns[RUN_STATES];
    states_sum(trace, lapse->thread, lapse->contrast.normal, time_ns);
    return time_ns[STATE_RUNNING] < span_length_ns(lapse->contrast.normal) / POLLING_PARTS;
}

static bool is_own_doing(const struct stall *stall)
{
    return stall->cause == STALL_WORK || stall->cause == STALL_INPUT ||
           stall->cause == STALL_UNKNOWN;
}

static bool is_real(const struct census *census, const struct lapse *lapse,
                    const struct reason *reason, const struct stall *stall)
{
    const struct trace *trace = census->trace;
    bool own_doing = is_own_doing(stall);
    /* A dropped frame doubles a gap too, and so does jitter now and then. With no other thread to
     * blame, a gap must be nearer to three frames than to two. */
    if (!census->bounded && (own_doing || stall->cause == STALL_CORE) &&
        span_length_ns(stall->span) - stall->usual_ns / 2 < 2 * stall->usual_ns)
        return false;
    if (lapse->pulse->kind == PULSE_LOOP &&
        (!is_users_loop(trace, lapse) ||
         (own_doing && !census->wants_polls && only_polls(trace, lapse))))
        return false;
    return !lapse->unended || hangs(census, lapse, reason, stall);
}

static bool look_into(struct census *census, uint32_t process, const struct lapse *lapse)
{
    const struct trace *trace = census->trace;
    struct stall stall = {.process = process,
                          .span = lapse->contrast.odd,
                          .usual_ns = lapse->pulse->usual_ns,
                          .unended = lapse->unended,
                          .thread = lapse->thread,
                          .at.lane = NO_ID,
                          .slow_frames = lapse->slow_frames};
    snprintf(stall.name, sizeof stall.name, "%s", lapse->pulse->name);
    struct reason reason;
    if (!inquest_hold(trace, lapse->thread, lapse->pulse, lapse->contrast, &reason))
        return false;
    account_give(trace, &reason, &stall);
    find_slice(trace, stall.thread, LANE_STATE, stall.span, &stall.at);
    find_slice(trace, stall.thread, LANE_CALLS, stall.span, &stall.at);
    if (lapse->inside)
        find_slice(trace, stall.thread, LANE_SPANS, stall.span, &stall.at);
    find_slice(trace, stall.thread, LANE_RANGES, stall.span, &stall.at);
    if (!is_real(census, lapse, &reason, &stall))
        return true;
    if (!ARRAY_PUSH(census->seen, stall.span))
        return false;
    /* It may go through a batch without waiting, and then wait for the next. */
    if (lapse->frequent && is_own_doing(&stall) && reason.fed &&
        reason.held_usual_ns < stall.usual_ns / 2)
        return ARRAY_PUSH(census->rests, stall);
    return is_echo(census, &stall) || ARRAY_PUSH(census->all, stall);
}

static bool take_process(struct census *census, uint32_t process, lapses *found)
{
    census->first = census->all.count;
    census->seen.count = census->rests.count = 0;
    if (found->count > 1)
        qsort(found->items, found->count, sizeof *found->items, compare_lapses);
    const struct pulse *counted = NULL;
    for (size_t i = 0, asked = 0; i < found->count; i++) {
        const struct lapse *lapse = &found->items[i];
        if (census->all.count - census->first >= MOST_STALLS || asked >= 4 * MOST_STALLS) {
            /* The other stages' gaps are mostly the same events, so only one stage's count. */
            counted = counted ? counted : lapse->pulse;
            census->omitted += lapse->pulse == counted && census->all.count > census->first;
        } else if (!coincides(census, lapse->contrast.odd)) {
            asked++;
            if (!look_into(census, process, lapse))
                return false;
        }
    }
    return census->rests.count != 1 || is_echo(census, census->rests.items) ||
           ARRAY_PUSH(census->all, census->rests.items[0]);
}

bool stalls_over(const struct trace *trace, struct span span, const struct analysis *analysis,
                 int64_t bound_ns, struct stalls *stalls)
{
    struct census census = {.trace = trace, .bounded = bound_ns > 0};
    census.wants_polls = census.bounded;
    for (size_t i = 0; i < trace->lanes.count; i++)
        census.wants_polls &= !kinds_lane_is(trace->lanes.items[i].kind, LANE_HAS_RANGES) &&
                              trace->lanes.items[i].kind != LANE_STREAM;
    pulses list = {0};
    lapses found = {0};
    bool ok = true, judged = false;
    for (uint32_t process = 0; ok && process < trace->processes.count; process++) {
        ok = lapses_gather(trace, process, span, analysis, bound_ns, &list) &&
             lapses_find(trace, process, &list, &found) && take_process(&census, process, &found);
        for (size_t i = 0; i < list.count; i++)
            judged |= list.items[i].bar_ns > 0;
    }
    pulse_release(&list);
    free(found.items);
    free(census.seen.items);
    free(census.rests.items);
    if (census.all.count > 1)
        qsort(census.all.items, census.all.count, sizeof *census.all.items, compare_stalls);
    *stalls = (struct stalls){census.all.items, census.all.count, judged, census.omitted};
    return ok;
}

static bool add_missing(struct stalls *stalls, const struct stall *stall)
{
    for (size_t i = 0; i < stalls->count; i++)
        if (stalls->items[i].process == stall->process &&
            span_length_ns(span_clip(stalls->items[i].span, stall->span)) > 0)
            return true;
    stall_list all = {stalls->items, stalls->count, stalls->count};
    if (!ARRAY_PUSH(all, *stall))
        return false;
    qsort(all.items, all.count, sizeof *all.items, compare_stalls);
    *stalls = (struct stalls){all.items, all.count, true, stalls->omitted};
    return true;
}

bool stalls_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                 struct stalls *stalls)
{
    struct condition condition;
    if (!stalls_over(trace, span, analysis, 0, stalls))
        return false;
    if (!condition_of(trace, &condition))
        return true;
    if (condition.name[0]) {
        struct overrun overrun;
        return overrun_find(trace, span, analysis, &condition, NULL, &overrun) &&
               (!overrun.found || add_missing(stalls, &overrun.stall));
    }
    struct stalls over;
    bool ok = stalls_over(trace, span, analysis, condition.bound_ns, &over);
    for (size_t i = 0; ok && i < over.count; i++)
        ok = add_missing(stalls, &over.items[i]);
    stalls_release(&over);
    return ok;
}

void stalls_release(struct stalls *stalls)
{
    free(stalls->items);
    *stalls = (struct stalls){0};
}

const char *stalls_cause_name(enum stall_cause cause)
{
    static const char *const names[STALL_CAUSES] = {[STALL_COLLECTION] = "collection",
                                                    [STALL_GIL] = "gil",
                                                    [STALL_LOCK] = "lock",
                                                    [STALL_CORE] = "core",
                                                    [STALL_GPU] = "gpu",
                                                    [STALL_CLOCK] = "clock",
                                                    [STALL_WORK] = "work",
                                                    [STALL_INPUT] = "input"};
    return names[cause];
}
