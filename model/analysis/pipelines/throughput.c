/* Walks a path's edges in order, and carries along when each frame was first seen. Past an element
 * whose outputs cannot be matched that starts anew, and only a part of the latency is known. */
#include "model/analysis/pipelines/throughput.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/base/quantile.h"

#define UNBORN TIME_MIN
/* Rates that are closer than this differ by where the span happens to end. */
#define SAME_RATE 0.95

enum {
    /* At each of two readings of a queue, one buffer may be on its way in and one on its way out.
     */
    LEVEL_ERROR = 4,
    /* A silence at either end of the span is no part of the beat once it is this many gaps long. */
    SILENT_GAPS = 2,
    BURST_FRAMES = 4,
};

struct frame_walk {
    const struct route *route;
    struct pipeline *pipeline;
    int64_t until_ns;
    time_list born, times; /* by the present edge's passages; scratch */
    size_t since;          /* the edge at which `born` began */
    bool shared;           /* other sources' frames are on this edge too; `born` tells ours */
    bool batched;          /* ours cannot be told from theirs */
    bool blind;            /* an element may have dropped frames unseen */
    int64_t most_dropped;
    size_t worst;
};

static void name_node(const struct route *route, uint32_t node, char name[PIPELINE_NAME_BYTES])
{
    snprintf(name, PIPELINE_NAME_BYTES, "%s", network_name(route->network, node));
}

/* By the intervals, where the times fill the span; a count over the span is off by up to one. */
static double rate_of(const struct frame_walk *walk, const time_list *times, int64_t lead_ns)
{
    const struct network *network = walk->route->network;
    struct span span = {max_ns(network->span.from_ns, walk->route->edges[0]->begun_ns),
                        walk->until_ns};
    if (times->count < 2)
        return (double)times->count * 1e9 / (double)max_ns(span_length_ns(span), 1);
    struct span seen = {times->items[0], times->items[times->count - 1]};
    int64_t gap_ns = 0;
    for (size_t i = 1; i < times->count; i++)
        gap_ns = max_ns(gap_ns, times->items[i] - times->items[i - 1]);
    const struct process *process = &network->trace->processes.items[network->process];
    /* Before its first frame, a program that is starting is not late. */
    int64_t linked_ns =
        max_ns(span.from_ns, walk->route->edges[walk->route->first]->surveyed.from_ns);
    if (seen.from_ns - linked_ns - lead_ns > SILENT_GAPS * gap_ns &&
        process->life.from_ns < network->trace->window.from_ns)
        seen.from_ns = linked_ns + lead_ns;
    if (span.to_ns - seen.to_ns > SILENT_GAPS * gap_ns &&
        process->life.to_ns > span.to_ns + SECOND_NS)
        seen.to_ns = span.to_ns;
    return (double)(times->count - 1) * 1e9 / (double)max_ns(span_length_ns(seen), 1);
}

static bool lengthen_period(struct pipeline *pipeline, const time_list *times)
{
    if (times->count < 2)
        return true;
    int64_t *gaps_ns = malloc(times->count * sizeof *gaps_ns);
    /* Over a few frames each, since a decoder or a muxer gives them in bursts. */
    size_t step = times->count > (size_t)2 * BURST_FRAMES ? BURST_FRAMES : 1,
           count = times->count - step;
    for (size_t i = 0; gaps_ns && i < count; i++)
        gaps_ns[i] = (times->items[i + step] - times->items[i]) / (int64_t)step;
    if (gaps_ns)
        pipeline->period_ns = max_ns(pipeline->period_ns, quantile_of(gaps_ns, count, 50));
    free(gaps_ns);
    return gaps_ns != NULL;
}

static bool begin_part(struct frame_walk *walk, size_t at)
{
    const struct network_edge *edge = walk->route->edges[at];
    if (!ARRAY_RESERVE(walk->born, edge->passages.count))
        return false;
    walk->born.count = edge->passages.count;
    for (size_t i = 0; i < edge->passages.count; i++)
        walk->born.items[i] = edge->passages.items[i].pushed_ns;
    walk->since = at;
    walk->batched |= walk->shared;
    walk->shared = false;
    return true;
}

/* When it was in the element's hands, or UNBORN if it never was. */
static int64_t delivered_ns(const struct route *route, size_t at, const struct passage *passage)
{
    if (at + 1 == route->count && network_keeps(route->network, route->edges[at]))
        return passage->taker == NO_ID ? UNBORN : passage->taken_ns;
    return passage->discarded ? UNBORN : passage->arrived_ns;
}

/* A file's frames come into being where its demuxer pushes them. */
static bool is_whole(const struct frame_walk *walk, size_t at)
{
    for (size_t i = 0; i < walk->since; i++)
        if (walk->route->edges[i]->passages.count > 0 || i >= walk->route->first)
            return false;
    return at + 1 == walk->route->count;
}

static bool end_part(struct frame_walk *walk, size_t at)
{
    const struct route *route = walk->route;
    const struct network_edge *edge = route->edges[at];
    struct pipeline *pipeline = walk->pipeline;
    time_list *times = &walk->times;
    times->count = 0;
    for (size_t i = 0; i < walk->born.count; i++) {
        int64_t end_ns = delivered_ns(route, at, &edge->passages.items[i]);
        if (walk->born.items[i] != UNBORN && end_ns != UNBORN &&
            !ARRAY_PUSH(*times, end_ns - walk->born.items[i]))
            return false;
    }
    if (times->count == 0)
        return true;
    int64_t median_ns = quantile_of(times->items, times->count, 50);
    if (is_whole(walk, at)) {
        pipeline->latency_ns = median_ns;
        pipeline->latency_p99_ns = quantile_of(times->items, times->count, 99);
    } else if (at > walk->since && median_ns > pipeline->part_latency_ns) {
        pipeline->part_latency_ns = median_ns;
        name_node(route, route->edges[walk->since]->from, pipeline->part_from);
        name_node(route, edge->to, pipeline->part_to);
    }
    return true;
}

static bool pass_on(struct frame_walk *walk, size_t at)
{
    const struct joint *joint = walk->route->joints[at];
    size_t count = walk->route->edges[at + 1]->passages.count;
    walk->shared |= joint->merges;
    if (!joint->followed) {
        walk->blind |= walk->route->edges[at]->levels.count == 0;
        walk->batched |=
            network_node_is(walk->route->network, walk->route->edges[at]->to, NODE_BATCHES);
        return end_part(walk, at) && begin_part(walk, at + 1);
    }
    time_list next = walk->times;
    if (!ARRAY_RESERVE(next, count))
        return false;
    for (next.count = 0; next.count < count; next.count++)
        next.items[next.count] = UNBORN;
    for (size_t i = 0; i < walk->born.count; i++)
        if (joint->next[i] < count)
            next.items[joint->next[i]] = walk->born.items[i];
    walk->times = walk->born;
    walk->born = next;
    return true;
}

/* What went in and neither came out nor stayed. This also tells where nothing comes out at all, or
 * where buffers stay for longer than the span. */
static int64_t leaked_by_levels(const struct route *route, size_t at)
{
    const struct network_edge *in = route->edges[at];
    if (in->levels.count < 2 || at + 1 == route->count || in->media != MEDIA_RAW)
        return 0;
    const struct network_edge *out = route->edges[at + 1];
    struct queue_level first = in->levels.items[0], last = in->levels.items[in->levels.count - 1];
    int64_t leaked = (int64_t)first.held - last.held;
    for (size_t i = 0; i < in->passages.count; i++)
        leaked += in->passages.items[i].pushed_ns >= first.time_ns &&
                  in->passages.items[i].pushed_ns < last.time_ns &&
                  !in->passages.items[i].discarded;
    for (size_t i = 0; i < out->passages.count; i++)
        leaked -= out->passages.items[i].pushed_ns >= first.time_ns &&
                  out->passages.items[i].pushed_ns < last.time_ns;
    return leaked;
}

static void add_drops(struct frame_walk *walk, size_t at, int64_t count, bool by_probe)
{
    const struct network_edge *edge = walk->route->edges[at];
    struct pipeline *pipeline = walk->pipeline;
    pipeline->dropped += count;
    if (count <= walk->most_dropped)
        return;
    walk->most_dropped = count;
    walk->worst = at;
    pipeline->dropped_by_probe = by_probe;
    name_node(walk->route, edge->to, pipeline->dropped_at);
    for (size_t i = 0, seen = 0; i < edge->passages.count && (int64_t)seen <= count / 2; i++)
        if (edge->passages.items[i].dropped || edge->passages.items[i].discarded) {
            pipeline->at_ns = edge->passages.items[i].arrived_ns;
            seen++;
        }
}

static void count_drops(struct frame_walk *walk, size_t at)
{
    const struct network_edge *edge = walk->route->edges[at];
    int64_t dropped = 0, discarded = 0,
            leaked = walk->shared ? 0 : leaked_by_levels(walk->route, at);
    for (size_t i = 0; i < edge->passages.count; i++) {
        bool ours = !walk->shared || walk->born.items[i] != UNBORN;
        dropped += ours && edge->passages.items[i].dropped;
        discarded += ours && edge->passages.items[i].discarded;
    }
    add_drops(walk, at, discarded, true);
    add_drops(walk, at, leaked > dropped + LEVEL_ERROR ? leaked : dropped, false);
}

static bool measure_out(struct frame_walk *walk)
{
    const struct route *route = walk->route;
    const struct network_edge *edge = route->edges[route->last];
    struct pipeline *pipeline = walk->pipeline;
    const time_list *times = &walk->times;
    walk->times.count = 0;
    int64_t lead_ns = 0;
    if (!walk->shared && route->last + 1 == route->count && network_keeps(route->network, edge))
        times = &edge->takes;
    for (size_t i = 0; times == &walk->times && i < edge->passages.count; i++) {
        int64_t end_ns = delivered_ns(route, route->last, &edge->passages.items[i]);
        if (end_ns == UNBORN || (walk->shared && walk->born.items[i] == UNBORN))
            continue;
        if (walk->shared && times->count == 0)
            lead_ns = end_ns - walk->born.items[i];
        if (!ARRAY_PUSH(walk->times, end_ns))
            return false;
    }
    pipeline->frames_out = (int64_t)times->count;
    pipeline->out_hz = rate_of(walk, times, lead_ns);
    /* A batch need not hold a frame of each camera. */
    if (walk->batched && pipeline->out_hz > pipeline->in_hz) {
        pipeline->out_hz = pipeline->in_hz;
        pipeline->frames_out = pipeline->frames_in;
    }
    if (pipeline->frames_out == 0) {
        pipeline->part_latency_ns = UNMEASURED;
        pipeline->part_from[0] = pipeline->part_to[0] = '\0';
    }
    if (walk->worst == SIZE_MAX && times->count > 0)
        pipeline->at_ns = times->items[times->count / 2];
    return lengthen_period(pipeline, times);
}

/* Where more go in than come out, and none is dropped, they pile up: at the element whose own input
 * and output differ most. */
static void find_backlog(struct frame_walk *walk)
{
    const struct route *route = walk->route;
    struct pipeline *pipeline = walk->pipeline;
    int64_t most = LEVEL_ERROR;
    if (pipeline->out_hz >= SAME_RATE * pipeline->in_hz || walk->worst != SIZE_MAX)
        return;
    for (size_t at = route->first; at <= route->last; at++) {
        const struct network_edge *edge = route->edges[at];
        int64_t growth = 0;
        if (edge->levels.count > 0)
            growth = (int64_t)edge->levels.items[edge->levels.count - 1].held -
                     edge->levels.items[0].held;
        else if (network_keeps(route->network, edge))
            growth = (int64_t)edge->passages.count - (int64_t)edge->takes.count;
        if (growth > most) {
            most = growth;
            walk->worst = at;
            name_node(route, edge->to, pipeline->backlog_at);
        }
    }
}

static bool walk_frames(struct frame_walk *walk)
{
    const struct route *route = walk->route;
    struct pipeline *pipeline = walk->pipeline;
    if (!begin_part(walk, route->first))
        return false;
    pipeline->frames_in = (int64_t)walk->born.count;
    pipeline->in_hz = rate_of(walk, &walk->born, 0);
    if (!lengthen_period(pipeline, &walk->born))
        return false;
    for (size_t at = route->first; at < route->last; at++) {
        count_drops(walk, at);
        if (!pass_on(walk, at))
            return false;
    }
    count_drops(walk, route->last);
    return end_part(walk, route->last) && measure_out(walk);
}

bool throughput_measure(const struct route *route, int64_t until_ns, struct pipeline *pipeline,
                        size_t *worst)
{
    struct span span = route->network->span;
    struct frame_walk walk = {
        .route = route, .pipeline = pipeline, .until_ns = until_ns, .worst = SIZE_MAX};
    pipeline->dropped = 0;
    pipeline->at_ns = span.from_ns + span_length_ns(span) / 2;
    bool ok = walk_frames(&walk);
    find_backlog(&walk);
    if (walk.blind && pipeline->dropped == 0 && pipeline->out_hz < SAME_RATE * pipeline->in_hz)
        pipeline->dropped = UNMEASURED;
    *worst = walk.worst;
    free(walk.born.items);
    free(walk.times.items);
    return ok;
}
