/* A search in depth. Tees that join again multiply the paths, so its work is bounded. */
#include "model/analysis/pipelines/routes.h"

enum {
    MOST_ROUTES = 1024
};

struct route_search {
    struct route route;
    const struct lineage *lineage;
    route_visitor *visit;
    void *context;
    size_t found;
};

static bool holds_frames(const struct network_edge *edge)
{
    return edge->media == MEDIA_RAW || edge->media == MEDIA_MESSAGE || edge->media == MEDIA_CODED;
}

/* Where pictures are first raw; or else the last coded ones, which a parser has made whole. */
static size_t find_anchor(const struct route *route)
{
    size_t coded = SIZE_MAX;
    for (size_t i = 0; i < route->count; i++) {
        if (route->edges[i]->media == MEDIA_CODED)
            coded = i;
        else if (holds_frames(route->edges[i]))
            return i;
    }
    return coded;
}

static void find_frames(struct route *route)
{
    size_t anchor = find_anchor(route), first = anchor, last = anchor;
    if (anchor == SIZE_MAX) {
        /* What is pulled from a file is not pushed. */
        for (first = 0; first < route->count && route->edges[first]->passages.count == 0;)
            first++;
        route->first = first < route->count ? first : 0;
        route->last = route->count - 1;
        return;
    }
    while (first > 0 && holds_frames(route->edges[first - 1]) && route->joints[first - 1]->followed)
        first--;
    /* The frames after a muxer are others', where a camera gives none. */
    for (size_t i = first; i-- > 0;)
        if (route->joints[i]->merges && route->edges[i]->passages.count == 0)
            first = i;
    for (; last + 1 < route->count; last++) {
        const struct network_edge *next = route->edges[last + 1];
        if (next->media == MEDIA_UNKNOWN ? network_node_is(route->network, next->from, NODE_PACKS)
                                         : !holds_frames(next))
            break;
    }
    route->first = first;
    route->last = last;
}

static bool may_take(const struct route *route, const struct network_edge *next)
{
    const struct network *network = route->network;
    bool pairs = true;
    for (size_t i = 0; i < route->count; i++) {
        const struct network_edge *edge = route->edges[i];
        if (edge->from == next->to)
            return false;
        if (network_node_is(network, edge->to, NODE_BATCHES))
            pairs = network_pads_pair(network, edge->to_pad, next->from_pad);
    }
    return pairs || !network_node_is(network, next->from, NODE_UNBATCHES);
}

static bool descend(struct route_search *search, uint32_t id)
{
    struct route *route = &search->route;
    const struct network *network = route->network;
    size_t depth = route->count;
    bool ok = true, ends = true;
    route->edges[route->count++] = &network->edges.items[id];
    for (const struct joint *joint = NULL;
         ok && route->count < ROUTE_MOST_EDGES && search->found < MOST_ROUTES &&
         (joint = lineage_next(search->lineage, network, id, joint));) {
        if (!may_take(route, &network->edges.items[joint->out]))
            continue;
        ends = false;
        route->joints[depth] = joint;
        ok = descend(search, joint->out);
    }
    if (ends && search->found++ < MOST_ROUTES) {
        find_frames(route);
        ok = search->visit(route, search->context);
    }
    route->count = depth;
    return ok;
}

bool routes_visit(const struct network *network, const struct lineage *lineage,
                  route_visitor *visit, void *context)
{
    struct route_search search = {{.network = network}, lineage, visit, context, 0};
    for (uint32_t id = 0; id < network->edges.count; id++)
        if (network->nodes.items[network->edges.items[id].from].first_in == NO_ID &&
            !descend(&search, id))
            return false;
    return true;
}
