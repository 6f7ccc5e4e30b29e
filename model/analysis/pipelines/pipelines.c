/* Judges each process over a time in which none of its buffers went unrecorded, since a lost record
 * would look like a drop. */
#include "model/analysis/pipelines/pipelines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/pipelines/judgement.h"
#include "model/analysis/work/spans.h"
#include "model/base/quantile.h"

struct path_list {
    ARRAY(struct pipeline) paths;
    ARRAY(struct pipeline_element) elements;
    bool *reached; /* by the present network's nodes: a listed path leads to it */
};

/* Narrows the span to its longest part with no loss. */
static bool keep_whole(const struct trace *trace, uint32_t process, struct span *span)
{
    const struct process *own = &trace->processes.items[process];
    struct spans covered = {0}, lost = {0}, whole = {0};
    bool ok =
        spans_add(&covered, span_clip(span_clip(*span, own->life), own->covered[SOURCE_ELEMENTS]));
    for (size_t i = 0; ok && i < trace->losses.count; i++) {
        struct loss loss = trace->losses.items[i];
        loss.span.to_ns += loss.span.to_ns == loss.span.from_ns; /* an instant parts it too */
        if (loss.process == process && (loss.sources >> SOURCE_ELEMENTS & 1))
            ok = ARRAY_PUSH(lost, loss.span);
    }
    spans_merge(&lost);
    ok = ok && spans_subtract(&whole, &covered, &lost);
    *span = (struct span){0};
    for (size_t i = 0; i < whole.count; i++)
        *span = span_length_ns(whole.items[i]) > span_length_ns(*span) ? whole.items[i] : *span;
    free(covered.items);
    free(lost.items);
    free(whole.items);
    return ok;
}

static bool add_path(const struct route *route, void *context)
{
    struct path_list *list = context;
    const struct network *network = route->network;
    const struct network_edge *first = route->edges[0], *last = route->edges[route->count - 1];
    /* What came after the latest survey may be only a piece of a pipeline. */
    bool is_new = first->surveyed.to_ns == TIME_MIN && last->surveyed.to_ns == TIME_MIN;
    bool is_cut = network->nodes.items[first->from].is_severed ||
                  (network->nodes.items[last->to].is_severed &&
                   !network_node_is(network, last->to, NODE_IS_SINK));
    if (network->surveyed_ns != TIME_MIN && last->media != MEDIA_MESSAGE && (is_new || is_cut))
        return true;
    for (uint32_t i = 0; i < route->count; i++)
        list->reached[route->edges[i]->to] = true;
    return ARRAY_RESERVE(list->paths, list->paths.count + 1) &&
           judgement_make(route, &list->paths.items[list->paths.count++]);
}

static bool measure_queue(const struct network_edge *edge, struct pipeline_element *element)
{
    size_t count = edge->levels.count;
    int64_t *values = malloc((count + 1) * sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = edge->levels.items[i].held;
    if (values && count > 0) {
        element->held = quantile_of(values, count, 50);
        element->most_held = quantile_of(values, count, 100);
        for (size_t i = 0; i < count; i++)
            values[i] = edge->levels.items[i].fill;
        element->fill = (double)quantile_of(values, count, 50) / 1000;
    }
    free(values);
    return values != NULL;
}

/* Each branch is listed to its end, but an element only after all that lead to it. */
static bool list_elements(struct path_list *list, const struct network *network, uint32_t id,
                          uint32_t *waiting)
{
    const struct network_node *node = &network->nodes.items[id];
    struct pipeline_element element = {network->process, node->name, UNMEASURED, UNMEASURED,
                                       UNMEASURED};
    if ((node->first_in != NO_ID &&
         !measure_queue(&network->edges.items[node->first_in], &element)) ||
        !ARRAY_PUSH(list->elements, element))
        return false;
    for (uint32_t out = node->first_out; out != NO_ID; out = network->edges.items[out].next_out) {
        uint32_t to = network->edges.items[out].to;
        if (--waiting[to] == 0 && list->reached[to] && !list_elements(list, network, to, waiting))
            return false;
    }
    return true;
}

static bool add_elements(struct path_list *list, const struct network *network)
{
    uint32_t *waiting = calloc(network->nodes.count + 1, sizeof *waiting);
    bool ok = waiting;
    for (size_t i = 0; ok && i < network->edges.count; i++)
        waiting[network->edges.items[i].to]++;
    for (uint32_t id = 0; ok && id < network->nodes.count; id++)
        ok =
            network->nodes.items[id].first_in != NO_ID || list_elements(list, network, id, waiting);
    free(waiting);
    return ok;
}

/* Links with no buffer on them say nothing where elements ran and their buffers were not recorded.
 */
static bool lacks_buffers(const struct network *network)
{
    const struct trace *trace = network->trace;
    for (size_t i = 0; i < network->edges.count; i++)
        if (network->edges.items[i].passages.count > 0)
            return false;
    for (uint32_t id = trace_first_thread(trace, network->process); id != NO_ID;
         id = trace->threads.items[id].next) {
        const struct row *row = trace_thread_row(trace, id, LANE_RANGES);
        size_t at = row ? row_starting_from(row, network->span.from_ns) : 0;
        if (row && at + 1 < row_starting_from(row, network->span.to_ns) &&
            trace_label(trace, row_slice(row, at).label)->kind == SLICE_ELEMENT)
            return true;
    }
    return false;
}

static bool add_process(struct path_list *list, const struct trace *trace, uint32_t process,
                        struct span span)
{
    struct network network;
    struct lineage lineage = {0};
    bool ok = network_open(&network, trace, process, span);
    list->reached = calloc(network.nodes.count + 1, sizeof *list->reached);
    ok = ok && list->reached &&
         (lacks_buffers(&network) ||
          (lineage_open(&lineage, &network) && routes_visit(&network, &lineage, add_path, list) &&
           add_elements(list, &network)));
    free(list->reached);
    lineage_close(&lineage);
    network_close(&network);
    return ok;
}

static void begin_sentence(struct pipeline *path)
{
    char rest[sizeof path->sentence];
    memcpy(rest, path->sentence, sizeof rest);
    if (rest[0] && snprintf(path->sentence, sizeof rest, "%s %s.", path->title, rest) < 0)
        path->sentence[0] = '\0';
}

static bool give_titles(const struct trace *trace, struct pipeline *paths, size_t count)
{
    struct intern *titles = intern_open();
    uint32_t *uses = calloc(count + 1, sizeof *uses);
    bool ok = titles && uses;
    for (size_t i = 0; ok && i < count; i++) {
        struct pipeline *path = &paths[i];
        /* A source inside a bin has a name that GStreamer chose, and the bin one that the user did.
         */
        snprintf(path->title, sizeof path->title, "%s → %s",
                 path->bin[0] ? path->bin : path->source, path->sink);
        uint32_t id = intern_add(titles, path->title, strlen(path->title));
        if ((ok = id != NO_ID))
            uses[id]++;
    }
    for (size_t i = 0; ok && i < count; i++) {
        struct pipeline *path = &paths[i];
        size_t length = strlen(path->title);
        if (uses[intern_find(titles, path->title, length)] > 1)
            snprintf(path->title + length, sizeof path->title - length, " (%d)",
                     trace->processes.items[path->process].pid);
        begin_sentence(path);
    }
    intern_close(titles);
    free(uses);
    return ok;
}

static double lost_share(const struct pipeline *path)
{
    double piled = path->backlog_at[0] ? 1 : 0;
    return path->dropped > 0 ? (double)path->dropped / (double)max_ns(path->frames_in, 1) : piled;
}

static int compare_paths(const void *left, const void *right)
{
    const struct pipeline *a = left, *b = right;
    if (a->state != b->state)
        return a->state > b->state ? -1 : 1;
    if ((a->site != 0) != (b->site != 0))
        return a->site ? -1 : 1;
    /* A muxer that waits for a dead camera holds up the others. */
    bool a_is_dead = strcmp(a->stuck_in, a->source) == 0;
    if (a_is_dead != (strcmp(b->stuck_in, b->source) == 0))
        return a_is_dead ? -1 : 1;
    if (lost_share(a) != lost_share(b))
        return lost_share(a) > lost_share(b) ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return strverscmp(a->title, b->title);
}

bool pipelines_find(const struct trace *trace, struct span span, struct pipelines *pipelines)
{
    struct path_list list = {0};
    bool ok = true;
    for (uint32_t process = 0; ok && process < trace->processes.count; process++) {
        if (trace_first_lane(trace, process, LANE_BUFFERS) == NO_ID)
            continue;
        struct span whole = span;
        ok = keep_whole(trace, process, &whole) &&
             (span_length_ns(whole) == 0 || add_process(&list, trace, process, whole));
    }
    ok = ok && give_titles(trace, list.paths.items, list.paths.count);
    if (list.paths.count > 0)
        qsort(list.paths.items, list.paths.count, sizeof *list.paths.items, compare_paths);
    *pipelines = (struct pipelines){list.paths.items, list.paths.count, list.elements.items,
                                    list.elements.count};
    return ok;
}

void pipelines_release(struct pipelines *pipelines)
{
    for (size_t i = 0; i < pipelines->count; i++)
        free(pipelines->items[i].threads.items);
    free(pipelines->items);
    free(pipelines->elements);
    *pipelines = (struct pipelines){0};
}
