/* The paths from each source to each sink. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_ROUTES_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_ROUTES_H

#include "model/analysis/pipelines/lineage.h"

enum {
    ROUTE_MOST_EDGES = 128
};

struct route {
    const struct network *network;
    size_t count;
    const struct network_edge *edges[ROUTE_MOST_EDGES];
    const struct joint *joints[ROUTE_MOST_EDGES]; /* from each edge but the last to the next */
    /* The edges on which a buffer is a frame, and not a packet or a container's page. */
    size_t first, last;
};

typedef bool route_visitor(const struct route *route, void *context);

/* Stops with false when the visitor gives that. A path does not enter an element twice. */
bool routes_visit(const struct network *network, const struct lineage *lineage,
                  route_visitor *visit, void *context);

#endif
