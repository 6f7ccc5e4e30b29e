/* A path is stuck only if it is meant to play: a survey says so, or a thread is seen not to return.
 * Threads before a blockage wait for room, and those after it for input, so the last thread that is
 * inside a push is the one to blame. */
#include "model/analysis/pipelines/silence.h"

#include <string.h>

#include "model/analysis/pipelines/operators.h"
#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/stuck.h"
#include "model/naming/sites.h"

/* Just under a second, which a window of that length must reach. */
#define LEAST_SILENCE_NS (900 * MS_NS)

enum {
    /* A slow source is silent after this many of its usual gaps. */
    USUAL_GAPS = 3
};

struct movement {
    size_t count;
    struct span seen;
};

static struct movement pushes_of(const struct network_edge *edge)
{
    const struct passage *passages = edge->passages.items;
    size_t count = edge->passages.count;
    return count ? (struct movement){count, {passages[0].pushed_ns, passages[count - 1].pushed_ns}}
                 : (struct movement){0};
}

static struct movement takes_of(const struct network_edge *edge)
{
    size_t count = edge->takes.count;
    return count ? (struct movement){count, {edge->takes.items[0], edge->takes.items[count - 1]}}
                 : (struct movement){0};
}

/* The silence at the span's end; empty unless it is far longer than usual. */
static struct span silent_span(const struct network *network, const struct network_edge *edge,
                               struct movement movement)
{
    struct span span = network->span;
    int64_t usual_ns = 0;
    if (movement.count > 0) {
        usual_ns = movement.count > 1
                       ? span_length_ns(movement.seen) / (int64_t)(movement.count - 1)
                       : movement.seen.from_ns - span.from_ns;
        span.from_ns = movement.seen.to_ns;
    } else if (edge->surveyed.from_ns < span.to_ns &&
               network->trace->processes.items[network->process].life.from_ns >= span.from_ns) {
        span.from_ns = max_ns(span.from_ns, edge->surveyed.from_ns);
    }
    span.from_ns = max_ns(span.from_ns, edge->begun_ns);
    int64_t length_ns = span_length_ns(span);
    return length_ns >= LEAST_SILENCE_NS && length_ns / USUAL_GAPS >= usual_ns ? span
                                                                               : (struct span){0};
}

static struct span silence_on(const struct route *route, size_t at)
{
    return silent_span(route->network, route->edges[at], pushes_of(route->edges[at]));
}

/* The first edge of a silent stretch that reaches the end, or a muxer that others keep going.
 * Before an edge that moves, a silent one is only pulled from, or done with. */
static size_t find_frontier(const struct route *route)
{
    size_t first = SIZE_MAX;
    for (size_t at = 0; at <= route->last; at++) {
        if (span_length_ns(silence_on(route, at)) == 0)
            first = SIZE_MAX;
        else if (first == SIZE_MAX)
            first = at;
        if (first != SIZE_MAX && at < route->last && route->joints[at]->merges &&
            span_length_ns(silence_on(route, at + 1)) == 0)
            break;
    }
    return first;
}

/* The innermost element, wait or probe that the thread has been in for the later half of the span,
 * and the element around that. */
static const struct label *find_open(const struct trace *trace, uint32_t thread, struct span span,
                                     uint32_t *element)
{
    uint32_t id = trace->threads.items[thread].lanes[LANE_RANGES];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    int64_t middle_ns = span.from_ns + span_length_ns(span) / 2;
    const struct label *found = NULL;
    for (size_t i = 0; lane && i < lane->open.count + lane->rows.count; i++) {
        const struct row *row =
            i < lane->open.count ? NULL : lane->rows.items[i - lane->open.count];
        size_t at = row ? row_open_from(row, middle_ns) : 0;
        if (row && at == row_count(row))
            continue;
        struct slice slice = row ? row_slice(row, at) : lane->open.items[i];
        const struct label *label = trace_label(trace, slice.label);
        if (slice.start_ns > middle_ns || !kinds_slice_is(label->kind, SLICE_HAS_CPU_TIME) ||
            (row && slice.end_ns < span.to_ns && !(label->flags & LABEL_CUT_END)))
            continue;
        if (label->kind == SLICE_ELEMENT && label->category == 0)
            *element = label->name;
        found = *element ? label : NULL;
    }
    return found;
}

static bool is_in_push(const struct trace *trace, uint32_t stack)
{
    for (const struct stack_frame *frame; (frame = trace_frame(trace, stack));
         stack = frame->caller)
        if (strncmp(trace_text(trace, frame->function), "gst_pad_push", strlen("gst_pad_push")) ==
            0)
            return true;
    return false;
}

/* The edges from `at` to `end` are the thread's. */
static bool blame_thread(const struct route *route, size_t at, size_t end, struct silence *silence)
{
    const struct trace *trace = route->network->trace;
    uint32_t thread = route->edges[at]->pusher, element = 0;
    uint32_t stack = samples_within(trace, thread, silence->span);
    const struct label *open = find_open(trace, thread, silence->span, &element);
    uint32_t site = sites_of(trace, stack);
    if (!open && !(route->edges[at]->has_task && (site || is_in_push(trace, stack))))
        return false;
    bool is_plain = open || end == at + 1 || site;
    silence->kind = is_plain ? SILENCE_HELD : SILENCE_AFTER;
    silence->node = route->edges[at]->to;
    for (size_t i = at; i < end; i++)
        if (route->network->nodes.items[route->edges[i]->to].name == element)
            silence->node = route->edges[i]->to;
    silence->thread = thread;
    silence->site = site || !open ? site : open->stack;
    return true;
}

static bool find_held(const struct route *route, struct silence *silence)
{
    for (size_t end = route->count, at; end > 0; end = at) {
        for (at = end - 1; at > 0 && !route->edges[at]->has_task &&
                           (route->edges[at]->pusher == NO_ID ||
                            route->edges[at]->pusher == route->edges[at - 1]->pusher);)
            at--;
        if (route->edges[at]->pusher != NO_ID && span_length_ns(silence_on(route, at)) > 0 &&
            blame_thread(route, at, end, silence))
            return true;
    }
    return false;
}

static void blame_taker(const struct route *route, const struct network_edge *edge,
                        struct silence *silence)
{
    const struct trace *trace = route->network->trace;
    struct stuck stuck = stuck_find(trace, route->network->process, silence->span);
    silence->kind = SILENCE_UNTAKEN;
    silence->node = edge->to;
    silence->thread = edge->taker != NO_ID                 ? edge->taker
                      : stuck.suspicion >= SUSPICION_WAITS ? stuck.holdup.culprit.thread
                                                           : NO_ID;
    silence->site = silence->thread == NO_ID
                        ? 0
                        : sites_of(trace, samples_within(trace, silence->thread, silence->span));
}

/* Buffers go in, and the pushes return. */
static enum silence_kind judge_element(const struct route *route, size_t at, struct span span)
{
    const struct network *network = route->network;
    const struct network_edge *in = route->edges[at - 1], *out = route->edges[at];
    size_t recent = 0, dropped = 0, left = 0;
    for (size_t i = in->passages.count;
         i-- > 0 && in->passages.items[i].pushed_ns > span.from_ns;) {
        recent++;
        dropped += in->passages.items[i].discarded || in->passages.items[i].dropped;
        left += in->passages.items[i].left;
    }
    if (2 * dropped > recent)
        return SILENCE_DROPPED;
    if (2 * left > recent || network_node_is(network, in->to, NODE_SELECTS | NODE_PACKS))
        return SILENCE_UNSELECTED;
    /* An element that is written in Python pushes past the agent. */
    bool may_be_python = network->trace->processes.items[network->process].flags & PROCESS_PYTHON;
    return may_be_python && out->passages.count == 0 && !out->has_task && in->media != MEDIA_MESSAGE
               ? SILENCE_UNSEEN
               : SILENCE_SWALLOWS;
}

static enum silence_kind intent_of(const struct network_edge *edge, struct span span)
{
    if (edge->surveyed.to_ns < edge->surveyed.from_ns)
        return SILENCE_UNSEEN;
    if (edge->state != LINK_PLAYING)
        return edge->state == LINK_ENDED ? SILENCE_ENDED : SILENCE_PAUSED;
    /* It may have ended since the last survey. */
    return edge->surveyed.to_ns - span.from_ns < span_length_ns(span) / USUAL_GAPS ? SILENCE_ENDED
                                                                                   : SILENCE_NONE;
}

static struct silence judge_frontier(const struct route *route, size_t at)
{
    const struct network_edge *edge = route->edges[at];
    struct silence silence = {SILENCE_SOURCE, silence_on(route, at), edge->from, edge->pusher, 0};
    enum silence_kind intent = intent_of(edge, silence.span);
    if (intent == SILENCE_ENDED || intent == SILENCE_PAUSED || !find_held(route, &silence))
        silence.kind = intent != SILENCE_NONE ? intent
                       : at == 0              ? SILENCE_SOURCE
                                              : judge_element(route, at, silence.span);
    return silence;
}

struct silence silence_find(const struct route *route)
{
    const struct network *network = route->network;
    const struct network_edge *last = route->edges[route->count - 1];
    size_t frontier = find_frontier(route);
    struct silence silence = {SILENCE_NONE, {0}, last->to, NO_ID, 0};
    if (frontier != SIZE_MAX)
        silence = judge_frontier(route, frontier);
    /* A stream that nothing is linked to, such as a camera's sound, may well be left idle. */
    if (silence.kind == SILENCE_SOURCE && route->edges[0]->passages.count == 0 &&
        !network_node_is(network, last->to, NODE_IS_SINK))
        return (struct silence){SILENCE_UNSELECTED, silence.span, last->to, NO_ID, 0};
    struct span untaken = silent_span(network, last, takes_of(last));
    struct hung_operator hung = {.node = NO_ID};
    bool on_purpose = silence.kind == SILENCE_ENDED || silence.kind == SILENCE_PAUSED;
    if (last->media == MEDIA_MESSAGE && span_length_ns(untaken) > 0 && !on_purpose &&
        silence.kind != SILENCE_UNSELECTED)
        hung = operators_find_hung(route, untaken);
    if (hung.node != NO_ID)
        return (struct silence){SILENCE_HELD, untaken, hung.node, hung.thread, hung.site};
    bool waits = last->passages.count > last->untaken && frontier == SIZE_MAX;
    bool held = silence.kind == SILENCE_HELD && silence.node == last->to && !silence.site;
    if (network_keeps(network, last) && span_length_ns(untaken) > 0 && (waits || held)) {
        silence.span = untaken;
        blame_taker(route, last, &silence);
    } else if (silence.kind == SILENCE_NONE && route->edges[route->last]->passages.count == 0) {
        silence.kind = SILENCE_SHORT;
    } else if (silence.kind == SILENCE_NONE && last->surveyed.to_ns < last->surveyed.from_ns &&
               !network_node_is(network, last->to, NODE_IS_SINK) && last->levels.count > 0) {
        silence.kind = SILENCE_UNSEEN;
    }
    return silence;
}
