/* Each part is found alike: pick some of a thread's instants, and take their commonest state and
 * site. */
#include "model/analysis/threads/blame.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/slack.h"
#include "model/base/quantile.h"
#include "model/naming/sites.h"

/* Without this much waiting a thread would be a sixth faster, which is worth a change. */
#define CONTENDED_SHARE 0.15
/* A core is lost more readily, to whatever else the machine runs. */
#define STARVED_SHARE 0.3
/* A thread that only looks at something now and then waits less than this for the GIL. */
#define SHUT_OUT_SHARE 0.4
#define MINOR_SHARE 0.1

enum {
    ENOUGH_WAITS = 8
};

struct blaming {
    const struct wait_graph *graph;
    bool failed;
};

typedef bool instant_set[WAIT_INSTANTS];

static const struct wait_cell *cells_of(const struct blaming *blaming, uint32_t member)
{
    return blaming->graph->members.items[member].cells;
}

static double share_of(const struct blaming *blaming, uint32_t member, const instant_set picked)
{
    unsigned known = 0, count = 0;
    for (size_t i = 0; i < WAIT_INSTANTS; i++) {
        known += cells_of(blaming, member)[i].known;
        count += cells_of(blaming, member)[i].known && picked[i];
    }
    return known ? (double)count / known : 0;
}

/* A thread that has lost its core is at the same work. */
static enum run_state activity_of(const struct wait_cell *cell)
{
    return cell->state == STATE_CORE ? STATE_RUNNING : cell->state;
}

static double share_at(const struct trace *trace, const site_times *sites,
                       const struct site_time *top, bool whole_function)
{
    int64_t all_ns = 0, there_ns = 0;
    for (const struct site_time *site = sites->items; site < sites->items + sites->count; site++) {
        all_ns += site->time_ns;
        if (site == top || (whole_function && sites_same_function(trace, site->site, top->site)))
            there_ns += site->time_ns;
    }
    return (double)there_ns / (double)all_ns;
}

/* Narrows the set to its commonest state, and describes that. */
static struct holdup_part main_part(struct blaming *blaming, uint32_t member, instant_set picked)
{
    const struct trace *trace = blaming->graph->trace;
    const struct wait_cell *cells = cells_of(blaming, member);
    struct holdup_part part = {.thread = blaming->graph->members.items[member].thread};
    unsigned counts[RUN_STATES] = {0};
    for (size_t i = 0; i < WAIT_INSTANTS; i++)
        if (picked[i] && cells[i].known && ++counts[activity_of(&cells[i])] > counts[part.state])
            part.state = activity_of(&cells[i]);
    struct site_tally tally = {0};
    site_times sites = {0};
    int64_t lengths_ns[WAIT_INSTANTS];
    size_t count = 0;
    for (size_t i = 0; i < WAIT_INSTANTS; i++) {
        picked[i] &= cells[i].known && activity_of(&cells[i]) == part.state;
        if (picked[i])
            samples_tally_add(&tally, cells[i].stack, 1);
        if (picked[i] && !cells[i].sampled)
            lengths_ns[count++] = span_length_ns(cells[i].span);
    }
    blaming->failed |= !samples_tally_finish(&tally, trace, &sites);
    const struct site_time *top = samples_top_site(trace, &sites);
    part.site = top ? top->site : 0;
    part.purpose = wait_stacks_purpose(trace, top ? top->stack : 0);
    part.at_site = top ? share_at(trace, &sites, top, part.state == STATE_RUNNING) : 0;
    part.share = share_of(blaming, member, picked);
    part.each_ns = count && part.state != STATE_RUNNING ? quantile_of(lengths_ns, count, 50) : 0;
    free(sites.items);
    return part;
}

static void pick_state(const struct blaming *blaming, uint32_t member, enum run_state state,
                       instant_set picked)
{
    const struct wait_cell *cells = cells_of(blaming, member);
    for (size_t i = 0; i < WAIT_INSTANTS; i++)
        picked[i] = cells[i].known && cells[i].state == state &&
                    (state != STATE_LOCK || cells[i].contended);
}

/* The waiter's part becomes `other`, and its commonest holder's the culprit. */
static void blame_holder(struct blaming *blaming, uint32_t waiter, instant_set picked,
                         struct holdup *holdup)
{
    const struct wait_cell *cells = cells_of(blaming, waiter);
    unsigned counts[WAIT_MOST_MEMBERS] = {0};
    uint32_t holder = NO_ID;
    holdup->culprit = holdup->other = main_part(blaming, waiter, picked);
    for (size_t i = 0; i < WAIT_INSTANTS; i++) {
        uint32_t at = picked[i] ? cells[i].holder : NO_ID;
        if (at != NO_ID && ++counts[at] > (holder == NO_ID ? 0 : counts[holder]))
            holder = at;
    }
    for (size_t i = 0; i < WAIT_INSTANTS; i++)
        picked[i] &= cells[i].holder == holder;
    for (uint32_t at = 0; at < blaming->graph->members.count; at++)
        holdup->peers += at != holder && counts[at] >= WAIT_INSTANTS / 100;
    if (holder != NO_ID)
        holdup->culprit = main_part(blaming, holder, picked);
}

/* Of workers that share an unfair lock, one may get it every time. */
static uint32_t find_shut_out(const struct blaming *blaming, uint32_t member, instant_set picked)
{
    const struct trace *trace = blaming->graph->trace;
    for (uint32_t other = 0; other < blaming->graph->members.count; other++) {
        const struct wait_cell *cells = cells_of(blaming, other);
        for (size_t i = 0; i < WAIT_INSTANTS; i++)
            picked[i] = cells[i].contended && cells[i].holder == member &&
                        wait_stacks_share_function(trace, sites_of(trace, cells[i].stack),
                                                   cells_of(blaming, member)[i].stack);
        if (share_of(blaming, other, picked) >= CONTENDED_SHARE)
            return other;
    }
    return NO_ID;
}

/* A thread that never rests may set the pace only in that it keeps the GIL from the others. */
static uint32_t find_kept_from_gil(const struct blaming *blaming, uint32_t member,
                                   instant_set picked)
{
    for (uint32_t other = 0; other < blaming->graph->members.count; other++) {
        const struct wait_cell *cells = cells_of(blaming, other);
        for (size_t i = 0; i < WAIT_INSTANTS; i++)
            picked[i] = cells[i].state == STATE_GIL && cells[i].holder == member;
        if (share_of(blaming, other, picked) >= SHUT_OUT_SHARE)
            return other;
    }
    return NO_ID;
}

static bool blame_contention(struct blaming *blaming, uint32_t member, struct holdup *holdup)
{
    instant_set gil, lock, core;
    pick_state(blaming, member, STATE_CORE, core);
    pick_state(blaming, member, STATE_GIL, gil);
    pick_state(blaming, member, STATE_LOCK, lock);
    double gil_share = share_of(blaming, member, gil), lock_share = share_of(blaming, member, lock);
    /* On a crowded machine a part of every wait goes to getting a core again. */
    double core_share = share_of(blaming, member, core);
    double enough = CONTENDED_SHARE * (core_share < 0.5 ? 1 - core_share : 0.5);
    bool on_gil = gil_share >= enough && gil_share >= lock_share;
    uint32_t waiter =
        on_gil || lock_share >= enough ? member : find_shut_out(blaming, member, lock);
    if (waiter == NO_ID)
        on_gil = (waiter = find_kept_from_gil(blaming, member, gil)) != NO_ID;
    if (waiter == NO_ID)
        return false;
    holdup->kind = on_gil ? HOLDUP_GIL : HOLDUP_LOCK;
    blame_holder(blaming, waiter, on_gil ? gil : lock, holdup);
    return true;
}

/* The beat on which the thread's long waits end, if they take up its slack; or 0. */
static int64_t find_beat(const struct wait_graph *graph, const struct holdup_part *part)
{
    int64_t lengths_ns[WAIT_INSTANTS], periods_ns[WAIT_INSTANTS], last_ns = TIME_MIN;
    struct state_cursor cursor = states_open(graph->trace, part->thread, graph->span);
    size_t count = 0;
    for (struct state_run run; count < WAIT_INSTANTS && states_next(&cursor, &run);) {
        if (run.state != part->state || span_length_ns(run.span) < part->each_ns / 2)
            continue;
        lengths_ns[count] = span_length_ns(run.span);
        periods_ns[count] = run.span.to_ns - last_ns;
        count += last_ns != TIME_MIN;
        last_ns = run.span.to_ns;
    }
    if (count < ENOUGH_WAITS)
        return 0;
    int64_t varies_ns = quantile_spread(lengths_ns, count),
            beat_ns = quantile_of(periods_ns, count, 50);
    return slack_is_absorbed(varies_ns, quantile_spread(periods_ns, count), beat_ns) ? beat_ns : 0;
}

static uint32_t count_peers(struct blaming *blaming, uint32_t member,
                            const struct holdup_part *part)
{
    const struct wait_graph *graph = blaming->graph;
    uint32_t peers = 0;
    for (uint32_t other = 0; part->site && other < graph->members.count; other++) {
        const struct wait_cell *cells = cells_of(blaming, other);
        unsigned alike = 0, seen = 0;
        for (size_t i = 0; other != member && i < WAIT_INSTANTS; i++) {
            seen += cells[i].stack != 0;
            alike += cells[i].root == other && activity_of(&cells[i]) == part->state &&
                     wait_stacks_share_function(graph->trace, part->site, cells[i].stack);
        }
        peers += alike > 0 && alike >= part->share * seen * (1 - CONTENDED_SHARE);
    }
    return peers;
}

/* A thread of the CUDA driver's own sleeps until the GPU is done, and then wakes the program's. */
static bool is_in_driver(const struct trace *trace, uint32_t site)
{
    return site && strstr(trace_text(trace, trace_frame(trace, site)->module), "/libcuda.so");
}

static void blame_own(struct blaming *blaming, uint32_t member, struct holdup *holdup)
{
    const struct wait_cell *cells = cells_of(blaming, member);
    instant_set main, rest, core;
    for (size_t i = 0; i < WAIT_INSTANTS; i++)
        main[i] = rest[i] = cells[i].root == member && !cells[i].unexplained;
    holdup->culprit = main_part(blaming, member, main);
    for (size_t i = 0; i < WAIT_INSTANTS; i++)
        rest[i] &= !main[i];
    struct holdup_part next = main_part(blaming, member, rest);
    holdup->other = next.share >= MINOR_SHARE ? next : holdup->other;
    holdup->peers = count_peers(blaming, member, &holdup->culprit);
    pick_state(blaming, member, STATE_CORE, core);
    double core_share = share_of(blaming, member, core);
    enum run_state state = holdup->culprit.state;
    holdup->kind = state == STATE_GPU ? HOLDUP_GPU : HOLDUP_THREAD;
    if (state != STATE_RUNNING && holdup->waiter_count > 0 &&
        is_in_driver(blaming->graph->trace, holdup->culprit.site)) {
        *holdup = (struct holdup){.kind = HOLDUP_GPU,
                                  .culprit = holdup->waiters[0],
                                  .other.thread = NO_ID,
                                  .still.thread = NO_ID};
        holdup->culprit.state = STATE_GPU;
    } else if (state == STATE_RUNNING && core_share >= STARVED_SHARE) {
        holdup->kind = HOLDUP_CORE;
        holdup->culprit.state = STATE_CORE;
        holdup->culprit.share = core_share;
    } else if (state != STATE_RUNNING && state != STATE_GPU && !holdup->backed_up &&
               (holdup->beat_ns = find_beat(blaming->graph, &holdup->culprit)) > 0) {
        holdup->kind = HOLDUP_SOURCE;
    }
}

static void list_waiter(struct holdup *holdup, struct holdup_part part)
{
    size_t at = holdup->waiter_count < HOLDUP_WAITERS ? holdup->waiter_count : HOLDUP_WAITERS;
    for (; at > 0 && part.share > holdup->waiters[at - 1].share; at--)
        if (at < HOLDUP_WAITERS)
            holdup->waiters[at] = holdup->waiters[at - 1];
    if (at < HOLDUP_WAITERS)
        holdup->waiters[at] = part;
    holdup->waiter_count++;
}

/* A thread that waits for a pool or for the users of a lock waits for each in turn, so its waits
 * for all roots count if a fair part of them is for this one. */
static void find_waiters(struct blaming *blaming, uint32_t member, struct holdup *holdup)
{
    for (uint32_t other = 0; other < blaming->graph->members.count; other++) {
        const struct wait_cell *cells = cells_of(blaming, other);
        instant_set picked;
        unsigned direct = 0, inferred = 0;
        for (size_t i = 0; i < WAIT_INSTANTS; i++) {
            /* With nothing to tell who empties a full queue, it is the thread that sets the pace.
             */
            bool presumed =
                cells[i].inferred && cells[i].unexplained && cells[i].purpose == PURPOSE_ROOM;
            picked[i] = cells[i].known && (cells[i].root != other || presumed);
            direct += picked[i] && (cells[i].root == member || presumed);
            inferred += presumed || (cells[i].inferred &&
                                     (cells[i].root == member || cells[i].holder == member));
        }
        holdup->inferred |= inferred >= MINOR_SHARE * WAIT_INSTANTS;
        if (other == member || direct < WAIT_INSTANTS / 20)
            continue;
        struct holdup_part part = main_part(blaming, other, picked);
        holdup->backed_up |= part.purpose == PURPOSE_ROOM;
        /* A library's own thread, such as a queue's feeder, only passes the wait on. */
        if (part.share >= MINOR_SHARE &&
            !(part.site && sites_is_library(blaming->graph->trace, part.site)))
            list_waiter(holdup, part);
    }
}

bool blame_find(const struct wait_graph *graph, uint32_t member, struct holdup *holdup)
{
    struct blaming blaming = {graph, false};
    *holdup = (struct holdup){.other.thread = NO_ID, .still.thread = NO_ID};
    find_waiters(&blaming, member, holdup);
    if (!blame_contention(&blaming, member, holdup))
        blame_own(&blaming, member, holdup);
    return !blaming.failed;
}
