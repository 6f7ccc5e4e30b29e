/* Matches the buffers of a few seconds around the time, and more only if the frame is older. */
#include "model/analysis/pipelines/trail.h"

#include <stdlib.h>

#include "model/analysis/pipelines/routes.h"

#define FIRST_REACH_NS (2 * SECOND_NS)

enum {
    /* It looks at no more than this many slices of each thread, either way. */
    MOST_SLICES = 20000,
    MOST_INSIDE = 16, /* the buffers that an element other than a queue usually holds */
    WIDENINGS = 2,
    WIDER = 5
};

struct trail_spot {
    uint32_t edge, at; /* NO_ID for none */
};

struct trail_search {
    struct network network;
    struct lineage lineage;
};

static const struct passage *passage_at(const struct trail_search *search, struct trail_spot spot)
{
    return &search->network.edges.items[spot.edge].passages.items[spot.at];
}

static struct trail_spot find_start(const struct network *network, uint32_t thread, int64_t time_ns)
{
    struct trail_spot best = {NO_ID, NO_ID};
    uint64_t best_ns = UINT64_MAX;
    for (uint32_t id = 0; id < network->edges.count; id++) {
        const struct network_edge *edge = &network->edges.items[id];
        for (uint32_t i = 0; i < 2 * edge->passages.count; i++) {
            const struct passage *passage = &edge->passages.items[i / 2];
            int64_t own_ns = i % 2 ? passage->taken_ns : passage->pushed_ns;
            /* Any earlier one is nearer than any later one. */
            uint64_t away_ns = own_ns <= time_ns
                                   ? (uint64_t)(time_ns - own_ns)
                                   : (uint64_t)(own_ns - time_ns) + (UINT64_C(1) << 63);
            if ((i % 2 ? passage->taker : passage->thread) == thread && away_ns <= best_ns) {
                best = (struct trail_spot){id, i / 2};
                best_ns = away_ns;
            }
        }
    }
    return best;
}

/* Of a muxer's inputs, the one that came last, which the output waited for. */
static struct trail_spot step_back(const struct trail_search *search, struct trail_spot spot)
{
    struct trail_spot best = {NO_ID, NO_ID};
    for (size_t j = 0; j < search->lineage.joints.count; j++) {
        const struct joint *joint = &search->lineage.joints.items[j];
        size_t count = search->network.edges.items[joint->in].passages.count;
        for (uint32_t i = 0; joint->out == spot.edge && joint->followed && i < count; i++) {
            struct trail_spot before = {joint->in, i};
            if (joint->next[i] == spot.at &&
                (best.edge == NO_ID ||
                 passage_at(search, before)->arrived_ns >= passage_at(search, best)->arrived_ns))
                best = before;
        }
    }
    return best;
}

/* When the frame's last branch ends; `next` becomes the first step towards that. `steps` bounds the
 * search, since tees that join again multiply the branches. */
static int64_t follow_on(const struct trail_search *search, struct trail_spot spot, size_t *steps,
                         struct trail_spot *next)
{
    const struct passage *passage = passage_at(search, spot);
    int64_t end_ns = passage->taker == NO_ID ? passage->arrived_ns : passage->taken_ns;
    *next = (struct trail_spot){NO_ID, NO_ID};
    for (const struct joint *joint = NULL;
         *steps > 0 &&
         (joint = lineage_next(&search->lineage, &search->network, spot.edge, joint));) {
        struct trail_spot own = {joint->out, joint->next[spot.at]}, further;
        if (!joint->followed || own.at == NO_ID)
            continue;
        --*steps;
        int64_t own_ns = follow_on(search, own, steps, &further);
        if (own_ns >= end_ns) {
            end_ns = own_ns;
            *next = own;
        }
    }
    return end_ns;
}

static enum trail_ending ending_at(const struct trail_search *search, struct trail_spot spot)
{
    const struct network *network = &search->network;
    const struct network_edge *edge = &network->edges.items[spot.edge];
    const struct passage *passage = passage_at(search, spot);
    if (passage->dropped || passage->discarded)
        return TRAIL_DROPPED;
    const struct joint *joint = lineage_next(&search->lineage, network, spot.edge, NULL);
    if (!joint)
        return network_keeps(network, edge) && passage->taker == NO_ID ? TRAIL_CUT
                                                                       : TRAIL_DELIVERED;
    for (size_t i = spot.at + 1; i < edge->passages.count; i++)
        if (edge->passages.items[i].left)
            return TRAIL_UNMATCHED;
    /* So many have gone in since that it is most likely no longer there. */
    size_t held = edge->levels.count ? edge->levels.items[edge->levels.count - 1].held : 0;
    if (!network_keeps(network, edge) && edge->passages.count - spot.at > held + MOST_INSIDE)
        return TRAIL_UNMATCHED;
    const struct network_edge *out = &network->edges.items[joint->out];
    bool went_on = out->passages.count > 0 &&
                   out->passages.items[out->passages.count - 1].pushed_ns >= passage->arrived_ns;
    return joint->followed || !went_on ? TRAIL_CUT : TRAIL_UNMATCHED;
}

static bool add_hop(const struct trail_search *search, struct trail_spot spot, struct trail *trail)
{
    const struct network *network = &search->network;
    const struct network_edge *edge = &network->edges.items[spot.edge];
    const struct passage *passage = passage_at(search, spot);
    return ARRAY_PUSH(trail->hops,
                      (struct trail_hop){network->nodes.items[edge->from].name,
                                         network->nodes.items[edge->to].name, passage->thread,
                                         passage->pushed_ns, passage->arrived_ns, passage->taker,
                                         passage->taken_ns});
}

static bool is_source(const struct network *network, uint32_t node)
{
    for (uint32_t in = network->nodes.items[node].first_in; in != NO_ID;
         in = network->edges.items[in].next_in)
        if (network->edges.items[in].passages.count > 0)
            return false;
    return true;
}

static bool list_hops(const struct trail_search *search, struct trail_spot start,
                      struct trail *trail)
{
    struct trail_spot back[ROUTE_MOST_EDGES], spot = start, next;
    size_t count = 0;
    for (; spot.edge != NO_ID && count < COUNT_OF(back); spot = step_back(search, spot))
        back[count++] = spot;
    trail->from_source =
        is_source(&search->network, search->network.edges.items[back[count - 1].edge].from);
    while (count > 0)
        if (!add_hop(search, back[--count], trail))
            return false;
    for (spot = start; count++ < ROUTE_MOST_EDGES; spot = next) {
        size_t steps = (size_t)8 * ROUTE_MOST_EDGES;
        follow_on(search, spot, &steps, &next);
        if (next.edge == NO_ID)
            break;
        if (!add_hop(search, next, trail))
            return false;
    }
    trail->ending = ending_at(search, spot);
    return true;
}

/* Lost records would look like drops. */
static struct span reach_of(const struct trace *trace, uint32_t process, int64_t time_ns,
                            int64_t reach_ns)
{
    struct span span = {time_ns - reach_ns, time_ns + reach_ns};
    for (uint32_t id = trace_first_thread(trace, process); id != NO_ID;
         id = trace->threads.items[id].next) {
        const struct row *row = trace_thread_row(trace, id, LANE_BUFFERS);
        size_t at = row ? row_starting_from(row, time_ns) : 0;
        if (at > MOST_SLICES)
            span.from_ns = max_ns(span.from_ns, row_slice(row, at - MOST_SLICES).start_ns);
        if (row && at + MOST_SLICES < row_count(row))
            span.to_ns = min_ns(span.to_ns, row_slice(row, at + MOST_SLICES).start_ns);
    }
    for (size_t i = 0; i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        if (loss->process != process || !(loss->sources >> SOURCE_ELEMENTS & 1))
            continue;
        if (loss->span.from_ns <= time_ns)
            span.from_ns = max_ns(span.from_ns, loss->span.to_ns);
        if (loss->span.to_ns >= time_ns)
            span.to_ns = min_ns(span.to_ns, loss->span.from_ns);
    }
    return span;
}

bool trail_follow(const struct trace *trace, uint32_t thread, int64_t time_ns, struct trail *trail)
{
    uint32_t process = trace->threads.items[thread].process;
    bool ok = true, done = trace->threads.items[thread].lanes[LANE_BUFFERS] == NO_ID;
    int64_t reach_ns = FIRST_REACH_NS;
    *trail = (struct trail){.ending = TRAIL_CUT};
    for (int i = 0; ok && !done && i <= WIDENINGS; i++, reach_ns *= WIDER) {
        struct trail_search search = {0};
        trail->hops.count = 0;
        ok = network_open(&search.network, trace, process,
                          reach_of(trace, process, time_ns, reach_ns)) &&
             lineage_open(&search.lineage, &search.network);
        struct trail_spot start = find_start(&search.network, thread, time_ns);
        ok = ok && (start.edge == NO_ID || list_hops(&search, start, trail));
        done = trail->from_source && trail->ending != TRAIL_CUT;
        lineage_close(&search.lineage);
        network_close(&search.network);
    }
    return ok;
}
