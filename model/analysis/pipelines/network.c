/* Reads the slices of LANE_BUFFERS in order of time, so that a take finds its push. */
#include "model/analysis/pipelines/network.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "model/trace/merge.h"

/* Links are surveyed about once a second, so the latest survey before the span is read too. */
#define SURVEY_NS (1500 * MS_NS)

/* An operator's link is reported four times a second. One that comes later than this is new. */
#define NEW_LINK_NS (500 * MS_NS)

enum {
    PASSAGES_SEARCHED = 1024
};

static const struct {
    const char *pattern;
    unsigned traits;
} factories[] = {
    {"videorate", NODE_RESTAMPS | NODE_GATES},
    {"identity", NODE_RESTAMPS},
    {"valve", NODE_GATES},
    {"*put-selector", NODE_SELECTS},
    {"concat", NODE_SELECTS},
    {"funnel", NODE_SELECTS},
    {"multiqueue", NODE_PAIRS},
    {"streamsynchronizer", NODE_PAIRS},
    {"nvstreammux", NODE_BATCHES},
    {"nvstreamdemux", NODE_UNBATCHES},
    {"*mux", NODE_PACKS},
    {"*pay", NODE_PACKS},
    {"appsink", NODE_IS_PULLED | NODE_IS_SINK},
    {"*sink", NODE_IS_SINK},
    {"nvmsgbroker", NODE_IS_SINK},
    {"operator", NODE_IS_SINK},
};

static const struct {
    const char *pattern;
    enum edge_media media;
} medias[] = {
    {"", MEDIA_UNKNOWN},          {"video/x-raw", MEDIA_RAW},
    {"video/x-bayer", MEDIA_RAW}, {"message", MEDIA_MESSAGE},
    {"image/*", MEDIA_CODED},     {"video/x-h26?", MEDIA_CODED},
    {"video/x-vp?", MEDIA_CODED}, {"video/x-av1", MEDIA_CODED},
    {"video/mpeg", MEDIA_CODED},  {"video/x-theora", MEDIA_CODED},
    {"*", MEDIA_OTHER},
};

struct network_reading {
    struct network *network;
    struct intern *nodes, *edges, *chains;
    ARRAY(uint32_t) chain_edges; /* by `chains`; NO_ID for a link that carries no media */
    bool failed;
};

static uint32_t node_of(struct network_reading *reading, struct link_end end)
{
    struct network *network = reading->network;
    const int64_t key[] = {end.id, end.name};
    struct network_node node = {.name = end.name, .first_in = NO_ID, .first_out = NO_ID};
    uint32_t id = intern_add(reading->nodes, key, sizeof key);
    if (id != network->nodes.count)
        return id;
    for (size_t i = 0; i < COUNT_OF(factories) && !node.traits; i++)
        if (fnmatch(factories[i].pattern, trace_text(network->trace, end.factory), 0) == 0)
            node.traits = factories[i].traits;
    return ARRAY_PUSH(network->nodes, node) ? id : NO_ID;
}

static uint32_t add_edge(struct network_reading *reading, const struct element_link *link)
{
    struct network *network = reading->network;
    uint32_t from = node_of(reading, link->from), to = node_of(reading, link->to);
    const uint32_t key[] = {from, link->from.pad, to, link->to.pad};
    uint32_t id =
        from == NO_ID || to == NO_ID ? NO_ID : intern_add(reading->edges, key, sizeof key);
    if (id == network->edges.count &&
        !ARRAY_PUSH(network->edges, (struct network_edge){.from = from,
                                                          .to = to,
                                                          .from_pad = link->from.pad,
                                                          .to_pad = link->to.pad,
                                                          .first_joint = NO_ID,
                                                          .taker = NO_ID,
                                                          .pusher = NO_ID,
                                                          .working = NO_ID,
                                                          .begun_ns = TIME_MIN,
                                                          .surveyed = SPAN_NONE}))
        id = NO_ID;
    reading->failed |= id == NO_ID;
    if (id == NO_ID)
        return id;
    size_t media = 0;
    while (fnmatch(medias[media].pattern, trace_text(network->trace, link->media), 0) != 0)
        media++;
    if (medias[media].media != MEDIA_UNKNOWN)
        network->edges.items[id].media = medias[media].media;
    if (link->bin)
        network->nodes.items[from].bin = link->bin;
    return id;
}

static struct network_edge *edge_of(struct network_reading *reading, const struct label *label)
{
    const struct trace *trace = reading->network->trace;
    uint32_t id = intern_add(reading->chains, &label->arguments, sizeof label->arguments);
    if (id == reading->chain_edges.count) {
        struct element_link link = links_read(trace, label);
        bool is_control = strstr(trace_text(trace, link.from.pad), "rtcp") ||
                          strstr(trace_text(trace, link.to.pad), "rtcp");
        uint32_t edge = is_control || !link.from.id ? NO_ID : add_edge(reading, &link);
        id = ARRAY_PUSH(reading->chain_edges, edge) ? id : NO_ID;
    }
    reading->failed |= id == NO_ID;
    id = id < reading->chain_edges.count ? reading->chain_edges.items[id] : NO_ID;
    return id == NO_ID ? NULL : &reading->network->edges.items[id];
}

/* A pool's memory comes round again, so with no timestamp the latest buffer in it is meant. So does
 * the id of a message that was dropped, in Holoscan 4. */
static size_t find_waiting(const struct network_edge *edge, uint32_t key)
{
    const struct passage *passages = edge->passages.items;
    size_t waiting = edge->passages.count - edge->untaken;
    bool is_message = edge->media == MEDIA_MESSAGE;
    for (size_t n = 0; key && n < waiting && n < PASSAGES_SEARCHED; n++) {
        size_t at =
            links_stamp(key) && !is_message ? edge->untaken + n : edge->passages.count - 1 - n;
        if (passages[at].arrived_key != key || passages[at].discarded)
            continue;
        while (!is_message && at > edge->untaken && passages[at - 1].arrived_key == key)
            at--;
        return at;
    }
    return SIZE_MAX;
}

static bool add_take(struct network_edge *edge, uint32_t thread, struct slice slice)
{
    size_t at = find_waiting(edge, slice.arg);
    edge->taker = thread;
    edge->strangers += at == SIZE_MAX && edge->untaken > 0;
    if (at != SIZE_MAX) {
        edge->passages.items[at].taken_ns = slice.start_ns;
        edge->passages.items[at].taker = thread;
        edge->untaken = at + 1;
    }
    return ARRAY_PUSH(edge->takes, slice.start_ns);
}

static void add_survey(const struct network *network, struct network_edge *edge, uint32_t thread,
                       struct slice slice)
{
    const struct trace *trace = network->trace;
    bool was_idle = edge->surveyed.to_ns == TIME_MIN
                        ? slice.start_ns - network->span.from_ns > NEW_LINK_NS
                        : edge->state != LINK_PLAYING;
    edge->surveyed = (struct span){min_ns(edge->surveyed.from_ns, slice.start_ns), slice.start_ns};
    edge->working = slice.arg == LINK_IN_FROM ? edge->from
                    : slice.arg == LINK_IN_TO ? edge->to
                                              : NO_ID;
    edge->state = edge->working != NO_ID    ? LINK_PLAYING
                  : slice.arg <= LINK_ENDED ? slice.arg
                                            : LINK_STOPPED;
    if (edge->media == MEDIA_MESSAGE && was_idle && edge->state == LINK_PLAYING)
        edge->begun_ns = slice.start_ns;
    if (trace->threads.items[thread].tid == trace->processes.items[network->process].pid)
        return;
    edge->has_task = true;
    edge->pusher = edge->pusher == NO_ID ? thread : edge->pusher;
}

static bool add_event(struct network_edge *edge, enum slice_kind kind, uint32_t thread,
                      struct slice slice)
{
    struct passage *last =
        edge->passages.count ? &edge->passages.items[edge->passages.count - 1] : NULL;
    if (kind == SLICE_PUSHED) {
        edge->pusher = thread;
        return ARRAY_PUSH(edge->passages, (struct passage){.pushed_ns = slice.start_ns,
                                                           .arrived_ns = slice.start_ns,
                                                           .pushed_key = slice.arg,
                                                           .arrived_key = slice.arg,
                                                           .thread = thread,
                                                           .taker = NO_ID});
    }
    if (kind == SLICE_TAKEN)
        return add_take(edge, thread, slice);
    if (kind == SLICE_LEVEL)
        return ARRAY_PUSH(edge->levels,
                          (struct queue_level){slice.start_ns, slice.arg >> LINK_FILL_BITS,
                                               slice.arg & ((1U << LINK_FILL_BITS) - 1)});
    if (last && last->thread == thread) {
        last->arrived_ns = slice.start_ns;
        last->arrived_key = slice.arg;
        last->discarded = kind == SLICE_DISCARDED;
    }
    return true;
}

static void free_edge(struct network_edge *edge)
{
    free(edge->passages.items);
    free(edge->takes.items);
    free(edge->levels.items);
}

static int64_t last_seen_ns(const struct network_edge *edge)
{
    return max_ns(edge->surveyed.to_ns, network_last_push_ns(edge));
}

/* Marks the edges whose pad was later linked to another. */
static bool find_relinked(const struct network *network, bool *gone)
{
    struct intern *pads = intern_open();
    size_t count = network->edges.count;
    uint32_t *latest = malloc((2 * count + 1) * sizeof *latest);
    bool ok = pads && latest;
    for (uint32_t i = 0; ok && i < 2 * count; i++) {
        const struct network_edge *edges = network->edges.items, *edge = &edges[i / 2];
        const uint32_t key[] = {i % 2, i % 2 ? edge->to : edge->from,
                                i % 2 ? edge->to_pad : edge->from_pad};
        uint32_t known = intern_count(pads), pad = intern_add(pads, key, sizeof key);
        if (!(ok = pad != NO_ID))
            break;
        /* An operator's port can have many flows. */
        if (pad == known || edge->media == MEDIA_MESSAGE) {
            latest[pad] = i / 2;
        } else if (last_seen_ns(edge) >= last_seen_ns(&edges[latest[pad]])) {
            gone[latest[pad]] = true;
            latest[pad] = i / 2;
        } else {
            gone[i / 2] = true;
        }
    }
    intern_close(pads);
    free(latest);
    return ok;
}

/* A pipeline that is built anew, as after a camera's reconnection, can have its elements' names and
 * addresses again. So only the links that are there at the end are kept. */
static bool drop_gone(struct network *network)
{
    bool *gone = calloc(network->edges.count + 1, sizeof *gone);
    bool ok = gone && find_relinked(network, gone);
    size_t kept = 0;
    network->surveyed_ns = TIME_MIN;
    for (size_t i = 0; i < network->edges.count; i++)
        if (network->edges.items[i].media != MEDIA_MESSAGE)
            network->surveyed_ns =
                max_ns(network->surveyed_ns, network->edges.items[i].surveyed.to_ns);
    for (size_t i = 0; ok && i < network->edges.count; i++) {
        struct network_edge *edge = &network->edges.items[i];
        if (gone[i] && last_seen_ns(edge) >= network->surveyed_ns)
            network->nodes.items[edge->from].is_severed =
                network->nodes.items[edge->to].is_severed = true;
        if (gone[i] || (edge->media != MEDIA_MESSAGE && last_seen_ns(edge) < network->surveyed_ns))
            free_edge(edge);
        else
            network->edges.items[kept++] = *edge;
    }
    network->edges.count = ok ? kept : network->edges.count;
    free(gone);
    return ok;
}

static void chain_edges(struct network *network)
{
    for (uint32_t id = (uint32_t)network->edges.count; id-- > 0;) {
        struct network_edge *edge = &network->edges.items[id];
        edge->next_in = network->nodes.items[edge->to].first_in;
        edge->next_out = network->nodes.items[edge->from].first_out;
        network->nodes.items[edge->to].first_in = network->nodes.items[edge->from].first_out = id;
    }
}

bool network_open(struct network *network, const struct trace *trace, uint32_t process,
                  struct span span)
{
    *network = (struct network){.trace = trace, .process = process, .span = span};
    struct network_reading reading = {network,       intern_open(), intern_open(),
                                      intern_open(), {0},           false};
    struct merge merge = {0};
    reading.failed = !reading.nodes || !reading.edges || !reading.chains;
    struct span read = {span.from_ns - SURVEY_NS, span.to_ns};
    for (uint32_t lane = trace_first_lane(trace, process, LANE_BUFFERS); lane != NO_ID;
         lane = trace->lanes.items[lane].next)
        reading.failed |= !merge_add_lane(&merge, trace, lane, read);
    for (struct placed at; !reading.failed && merge_next(&merge, &at);) {
        const struct label *label = trace_label(trace, at.slice.label);
        uint32_t thread = trace->lanes.items[at.lane].owner;
        struct network_edge *edge = label->kind == SLICE_LINK || at.slice.start_ns >= span.from_ns
                                        ? edge_of(&reading, label)
                                        : NULL;
        if (edge && label->kind == SLICE_LINK)
            add_survey(network, edge, thread, at.slice);
        else if (edge)
            reading.failed |= !add_event(edge, label->kind, thread, at.slice);
    }
    reading.failed |= !drop_gone(network);
    chain_edges(network);
    merge_release(&merge);
    intern_close(reading.nodes);
    intern_close(reading.edges);
    intern_close(reading.chains);
    free(reading.chain_edges.items);
    return !reading.failed;
}

void network_close(struct network *network)
{
    for (size_t i = 0; i < network->edges.count; i++)
        free_edge(&network->edges.items[i]);
    free(network->edges.items);
    free(network->nodes.items);
}

bool network_pads_pair(const struct network *network, uint32_t a, uint32_t b)
{
    const char *first = strrchr(trace_text(network->trace, a), '_');
    const char *second = strrchr(trace_text(network->trace, b), '_');
    return first && second && strcmp(first, second) == 0;
}
