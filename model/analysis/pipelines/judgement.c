/* Being stuck outranks dropping, since a leaky queue before a hung element drops everything. */
#include "model/analysis/pipelines/judgement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/pipelines/silence.h"
#include "model/analysis/pipelines/throughput.h"
#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/base/units.h"
#include "model/naming/sites.h"

#define SAY(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

enum {
    /* Fewer drops than one in this many come from a stall, and not from what a thread mostly does.
     */
    STEADY_PARTS = 20
};

static bool list_threads(const struct route *route, struct pipeline *pipeline)
{
    for (size_t i = 0; i < 2 * route->count; i++) {
        uint32_t thread = i % 2 ? route->edges[i / 2]->taker : route->edges[i / 2]->pusher;
        size_t at = 0;
        while (at < pipeline->threads.count && pipeline->threads.items[at] != thread)
            at++;
        if (thread != NO_ID && at == pipeline->threads.count &&
            !ARRAY_PUSH(pipeline->threads, thread))
            return false;
        pipeline->thread = thread != NO_ID ? thread : pipeline->thread;
    }
    return true;
}

static void say_stuck(const struct route *route, const struct silence *silence,
                      struct pipeline *pipeline)
{
    const struct trace *trace = route->network->trace;
    const char *node = network_name(route->network, silence->node);
    struct units_text length = units_time(span_length_ns(silence->span));
    const char *least = silence->span.from_ns <= route->network->span.from_ns ? "at least " : "";
    const char *vague = silence->kind == SILENCE_AFTER ? " or after it" : "";
    char why[220];
    pipeline->state = PIPELINE_STUCK;
    pipeline->stuck_ns = span_length_ns(silence->span);
    pipeline->thread = silence->thread;
    pipeline->site = silence->site;
    pipeline->at_ns = silence->span.from_ns;
    pipeline->backlog_at[0] = '\0';
    /* Whether what is never taken is kept or dropped does not show. */
    if (silence->kind == SILENCE_UNTAKEN && pipeline->dropped == 0)
        pipeline->dropped = UNMEASURED;
    SAY(pipeline->stuck_in, "%.95s",
        silence->site ? sites_function(trace, silence->site).text : node);
    SAY(pipeline->remark, "in %s%s", pipeline->stuck_in, vague);
    if (silence->kind == SILENCE_SOURCE) {
        SAY(pipeline->stuck_in, "%s", pipeline->source);
        SAY(pipeline->remark, "nothing from %s", pipeline->source);
        SAY(why, "at its source, which gives nothing");
    } else if (silence->kind == SILENCE_UNTAKEN) {
        SAY(why, "at %.60s, from which nothing is taken%s%.90s", node,
            silence->site ? "; the thread is in " : "", sites_describe(trace, silence->site).text);
    } else if (silence->site && route->edges[0]->media == MEDIA_MESSAGE) {
        SAY(pipeline->stuck_in, "%.95s", node);
        SAY(pipeline->remark, "in %.95s", node);
        SAY(why, "in %.60s, in %.120s", node, sites_describe(trace, silence->site).text);
    } else if (silence->kind == SILENCE_SWALLOWS) {
        SAY(why, "in %.60s, which takes buffers and gives none", node);
    } else {
        SAY(why, "in %.150s%s", silence->site ? sites_describe(trace, silence->site).text : node,
            vague);
    }
    SAY(pipeline->sentence, "is stuck %s: no frame for %s%s", why, least, length.text);
}

/* The thread that empties the element at the end of that edge, and the line that fills its time. */
static bool blame_consumer(const struct route *route, size_t at, struct pipeline *pipeline)
{
    const struct network *network = route->network;
    const struct network_edge *edge = route->edges[at];
    bool keeps = network_keeps(network, edge);
    uint32_t thread = keeps                   ? edge->taker
                      : at + 1 < route->count ? route->edges[at + 1]->pusher
                                              : NO_ID;
    if (thread == NO_ID || pipeline->dropped_by_probe || !(keeps || edge->levels.count > 0)) {
        pipeline->thread = edge->pusher;
        return true;
    }
    site_times sites = {0};
    pipeline->thread = thread;
    bool ok = samples_sites(network->trace, thread, network->span, &sites);
    const struct site_time *top = ok ? samples_top_site(network->trace, &sites) : NULL;
    int64_t function_ns = 0, sampled_ns = 0;
    for (size_t i = 0; top && i < sites.count; i++) {
        sampled_ns += sites.items[i].time_ns;
        if (sites_same_function(network->trace, sites.items[i].site, top->site))
            function_ns += sites.items[i].time_ns;
    }
    pipeline->is_outrun =
        pipeline->backlog_at[0] || pipeline->dropped * STEADY_PARTS >= pipeline->frames_in;
    if (top && pipeline->is_outrun && function_ns > sampled_ns / 2)
        pipeline->site = sites_of(network->trace, top->stack);
    free(sites.items);
    return ok;
}

static bool keeps_step(const struct network_edge *a, const struct network_edge *b)
{
    int64_t apart = (int64_t)a->passages.count - (int64_t)b->passages.count;
    return llabs(apart) <= 1 + (int64_t)a->passages.count / STEADY_PARTS;
}

/* The first edge of a line of single inputs, if nothing on it is held back; or NULL. */
static const struct network_edge *find_unhindered(const struct network *network,
                                                  const struct network_edge *edge)
{
    for (int i = 0; i < ROUTE_MOST_EDGES; i++) {
        uint32_t in = network->nodes.items[edge->from].first_in;
        const struct network_edge *before = in == NO_ID ? NULL : &network->edges.items[in];
        if (!before || before->media == MEDIA_OTHER || before->passages.count == 0)
            return edge;
        bool queued =
            before->levels.count > 0 && before->levels.items[before->levels.count - 1].held > 1;
        if (before->next_in != NO_ID || queued || !keeps_step(edge, before))
            break;
        edge = before;
    }
    return NULL;
}

/* A muxer that takes one frame from each input runs at the rate of the slowest. Gives its edge, and
 * that source; or NULL. */
static const struct network_edge *find_slow_input(const struct route *route, size_t worst,
                                                  uint32_t *source)
{
    const struct network *network = route->network;
    size_t at = worst + 1;
    while (at + 1 < route->count && !route->joints[at]->merges)
        at++;
    if (at + 1 >= route->count || !keeps_step(route->edges[at], route->edges[at + 1]))
        return NULL;
    for (uint32_t id = network->nodes.items[route->edges[at]->to].first_in; id != NO_ID;
         id = network->edges.items[id].next_in) {
        const struct network_edge *other = &network->edges.items[id], *first;
        if (other != route->edges[at] && keeps_step(other, route->edges[at]) &&
            (first = find_unhindered(network, other))) {
            *source = first->from;
            return other;
        }
    }
    return NULL;
}

static void say_dropping(const struct route *route, size_t worst, struct pipeline *pipeline)
{
    const struct trace *trace = route->network->trace;
    uint32_t source;
    const struct network_edge *slow =
        pipeline->is_outrun ? find_slow_input(route, worst, &source) : NULL;
    if (slow) {
        pipeline->is_outrun = false;
        pipeline->site = 0;
    }
    char place[120], why[160] = "";
    pipeline->state = PIPELINE_DROPPING;
    SAY(place, "%s %s", pipeline->dropped_by_probe ? "at a probe before" : "at",
        pipeline->dropped_at);
    SAY(pipeline->remark, "%s", place);
    if (slow)
        SAY(why, ". %.50s keeps step with %.50s, which is slower",
            network_name(route->network, slow->to), network_name(route->network, source));
    else if (pipeline->site)
        SAY(why, ". %.120s is too slow for it", sites_describe(trace, pipeline->site).text);
    else if (pipeline->is_outrun && route->edges[0]->media != MEDIA_MESSAGE) /* any worker's */
        SAY(why, ". Thread %.60s is too slow for it", states_thread_name(trace, pipeline->thread));
    SAY(pipeline->sentence, "drops %lld of %lld frames %s: %.1f fps in, %.1f out%s",
        (long long)pipeline->dropped, (long long)max_ns(pipeline->frames_in, pipeline->dropped),
        place, pipeline->in_hz, pipeline->out_hz, why);
}

static void say_unknown(const struct route *route, const struct silence *silence,
                        struct pipeline *pipeline)
{
    static const char *const remarks[] = {[SILENCE_SHORT] = "no frame in this time",
                                          [SILENCE_ENDED] = "ended",
                                          [SILENCE_PAUSED] = "paused",
                                          [SILENCE_UNSELECTED] = "not passed on by ",
                                          [SILENCE_UNSEEN] = "nothing seen after "};
    SAY(pipeline->remark, "%s%.90s", remarks[silence->kind],
        silence->kind >= SILENCE_UNSELECTED ? network_name(route->network, silence->node) : "");
    if (silence->kind != SILENCE_ENDED || pipeline->frames_out == 0)
        pipeline->state = PIPELINE_UNKNOWN;
    if (silence->kind == SILENCE_UNSEEN) {
        pipeline->out_hz = UNMEASURED;
        pipeline->frames_out = pipeline->dropped = UNMEASURED;
        pipeline->latency_ns = pipeline->latency_p99_ns = UNMEASURED;
    }
}

bool judgement_make(const struct route *route, struct pipeline *pipeline)
{
    const struct network *network = route->network;
    const struct network_node *source = &network->nodes.items[route->edges[0]->from];
    *pipeline = (struct pipeline){.process = network->process,
                                  .latency_ns = UNMEASURED,
                                  .latency_p99_ns = UNMEASURED,
                                  .part_latency_ns = UNMEASURED,
                                  .stuck_ns = UNMEASURED,
                                  .period_ns = UNMEASURED,
                                  .thread = NO_ID};
    SAY(pipeline->source, "%s", trace_text(network->trace, source->name));
    SAY(pipeline->bin, "%s", trace_text(network->trace, source->bin));
    SAY(pipeline->sink, "%s", network_name(network, route->edges[route->count - 1]->to));
    struct silence silence = silence_find(route);
    bool on_purpose = silence.kind == SILENCE_ENDED || silence.kind == SILENCE_PAUSED;
    size_t worst;
    if (!list_threads(route, pipeline) ||
        !throughput_measure(route, on_purpose ? silence.span.from_ns : network->span.to_ns,
                            pipeline, &worst))
        return false;
    if (silence.kind >= SILENCE_SOURCE) {
        say_stuck(route, &silence, pipeline);
        return true;
    }
    if (worst != SIZE_MAX && !blame_consumer(route, worst, pipeline))
        return false;
    if (pipeline->dropped > 0)
        say_dropping(route, worst, pipeline);
    else if (silence.kind != SILENCE_NONE && silence.kind != SILENCE_DROPPED)
        say_unknown(route, &silence, pipeline);
    else if (pipeline->backlog_at[0])
        SAY(pipeline->remark, "piles up at %s", pipeline->backlog_at);
    return true;
}
