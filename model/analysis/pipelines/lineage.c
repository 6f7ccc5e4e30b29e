/* An output is the latest input with its timestamp and memory, or else with its timestamp; a
 * muxer's or an operator's comes from what that has taken since the last. A buffer was dropped if
 * it never came out though later ones did, in an element that is known to keep frames apart. */
#include "model/analysis/pipelines/lineage.h"

#include <stdlib.h>

enum {
    /* H.264 and H.265 hold back at most this many pictures. */
    MOST_REORDERED = 16,
    /* An element that restamps holds one buffer, and has been given the next. */
    RESTAMPED_BEHIND = 2,
    /* Of so many outputs, one may match nothing: a header, or a frame that the element made. */
    STRAY_PARTS = 10,
    MOST_JOINTS = 65536,
};

struct match_counts {
    size_t matched, exact; /* outputs */
    size_t strays;         /* outputs that matched nothing, after one that did */
    size_t repeats;        /* outputs that were the very same input as an earlier one */
    bool reorders;
};

/* The latest input of each key. A timestamp alone is looked up as a key with no top bit. */
struct key_index {
    struct intern *keys;
    ARRAY(uint32_t) latest;
};

static bool index_put(struct key_index *index, uint64_t key, size_t at)
{
    uint32_t id = ARRAY_RESERVE(index->latest, index->latest.count + 1)
                      ? intern_add(index->keys, &key, sizeof key)
                      : NO_ID;
    if (id == NO_ID)
        return false;
    index->latest.count += id == index->latest.count;
    index->latest.items[id] = (uint32_t)at;
    return true;
}

static uint32_t index_get(const struct key_index *index, uint64_t key)
{
    uint32_t id = intern_find(index->keys, &key, sizeof key);
    return id < index->latest.count ? index->latest.items[id] : NO_ID;
}

static uint64_t stamp_key(uint32_t key)
{
    return UINT64_C(1) << 32 | links_stamp(key);
}

static bool repeats_stamp(const struct network_edge *edge, size_t at)
{
    const struct passage *passages = edge->passages.items;
    return at > 0 && at < edge->passages.count && links_stamp(passages[at].arrived_key) &&
           links_stamp(passages[at].arrived_key) == links_stamp(passages[at - 1].arrived_key);
}

struct matcher {
    const struct network_edge *in, *out;
    struct key_index index;
    size_t arrived;  /* the inputs that are in the index */
    size_t expected; /* the one after the latest that was matched */
    bool by_key, by_stamp, by_memory, by_nesting;
};

/* Timestamps or keys that mostly repeat tell nothing apart. */
static struct matcher matcher_for(const struct network *network, const struct joint *joint)
{
    const struct network_edge *in = &network->edges.items[joint->in];
    const struct network_edge *out = &network->edges.items[joint->out];
    size_t count = in->passages.count, stamped = 0, distinct = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t key = in->passages.items[i].arrived_key;
        stamped += links_stamp(key) && !repeats_stamp(in, i);
        distinct += i == 0 || key != in->passages.items[i - 1].arrived_key;
    }
    bool alone = !joint->merges &&
                 !network_node_is(network, in->to, NODE_PACKS | NODE_BATCHES | NODE_UNBATCHES);
    return (struct matcher){.in = in,
                            .out = out,
                            .index.keys = intern_open(),
                            .by_key = 2 * distinct > count,
                            .by_stamp = alone && 2 * stamped > count,
                            .by_memory = alone && network_node_is(network, in->to, NODE_RESTAMPS),
                            .by_nesting = alone && 2 * stamped <= count && in->media == MEDIA_RAW &&
                                          out->media == MEDIA_RAW};
}

static bool take_arrivals(struct matcher *matcher, int64_t time_ns)
{
    const struct network_edge *in = matcher->in;
    for (; matcher->arrived < in->passages.count &&
           in->passages.items[matcher->arrived].arrived_ns <= time_ns;
         matcher->arrived++) {
        size_t at = matcher->arrived;
        uint32_t key = in->passages.items[at].arrived_key;
        if (!in->passages.items[at].discarded &&
            (!index_put(&matcher->index, key, at) ||
             (matcher->by_stamp && !repeats_stamp(in, at) &&
              !index_put(&matcher->index, stamp_key(key), at))))
            return false;
    }
    return true;
}

static uint32_t find_input(const struct matcher *matcher, const struct passage *output, bool *exact)
{
    const struct passage *inputs = matcher->in->passages.items;
    uint32_t key = output->pushed_key, latest = (uint32_t)matcher->arrived - 1;
    if (matcher->arrived == 0)
        return NO_ID;
    uint32_t found = matcher->by_key ? index_get(&matcher->index, key) : NO_ID;
    /* Where timestamps repeat, the short hash of the memory may too. */
    if (found != NO_ID && links_stamp(key) && matcher->expected < matcher->arrived &&
        inputs[matcher->expected].arrived_key == key && !inputs[matcher->expected].discarded)
        found = (uint32_t)matcher->expected;
    bool nested = inputs[latest].thread == output->thread;
    *exact = found != NO_ID || (nested && inputs[latest].arrived_key == key);
    /* With no timestamp, a new buffer can lie where an old input did. */
    if (nested && (inputs[latest].arrived_key == key || matcher->by_nesting))
        return latest;
    for (uint32_t n = 0;
         found == NO_ID && matcher->by_memory && n < RESTAMPED_BEHIND && n <= latest; n++)
        if (links_memory(inputs[latest - n].arrived_key) == links_memory(key))
            found = latest - n;
    if (found == NO_ID && matcher->by_stamp && links_stamp(key))
        found = index_get(&matcher->index, stamp_key(key));
    return found;
}

static bool match_keys(const struct network *network, struct joint *joint,
                       struct match_counts *counts)
{
    struct matcher matcher = matcher_for(network, joint);
    bool ok = matcher.index.keys;
    uint32_t furthest = 0;
    for (uint32_t at = 0; ok && at < matcher.out->passages.count; at++) {
        const struct passage *output = &matcher.out->passages.items[at];
        bool exact = false;
        ok = take_arrivals(&matcher, output->pushed_ns);
        uint32_t input = find_input(&matcher, output, &exact);
        counts->strays += input == NO_ID && counts->matched > 0;
        if (input == NO_ID)
            continue;
        matcher.expected = input + 1;
        counts->repeats += exact && joint->next[input] != NO_ID;
        counts->matched++;
        counts->exact += exact;
        counts->reorders |= input < furthest;
        furthest = input > furthest ? input : furthest;
        if (joint->next[input] == NO_ID)
            joint->next[input] = at;
    }
    intern_close(matcher.index.keys);
    free(matcher.index.latest.items);
    return ok;
}

/* A mixer of pictures shows only the latest that it has taken from each input. */
static void match_takes(const struct network *network, struct joint *joint)
{
    const struct network_edge *in = &network->edges.items[joint->in];
    const struct network_edge *out = &network->edges.items[joint->out];
    uint32_t at = 0;
    size_t before = SIZE_MAX;
    for (size_t i = 0; i < in->passages.count; i++) {
        if (in->passages.items[i].taker == NO_ID)
            continue;
        while (at < out->passages.count &&
               out->passages.items[at].pushed_ns < in->passages.items[i].taken_ns)
            at++;
        if (at == out->passages.count)
            break;
        if (before != SIZE_MAX && joint->next[before] == at && in->media == MEDIA_RAW &&
            out->media == MEDIA_RAW)
            joint->next[before] = NO_ID;
        joint->next[before = i] = at;
    }
    joint->followed = before != SIZE_MAX && in->strangers == 0;
}

/* What the ways out of one input have shown. */
struct outcome_of_input {
    bool conserves, reorders;
    size_t strays;
};

static bool match(const struct network *network, struct joint *joint,
                  struct outcome_of_input *outcome)
{
    const struct network_edge *in = &network->edges.items[joint->in];
    const struct network_edge *out = &network->edges.items[joint->out];
    if (!(joint->next = malloc((in->passages.count + 1) * sizeof *joint->next)))
        return false;
    for (size_t i = 0; i < in->passages.count; i++)
        joint->next[i] = NO_ID;
    struct match_counts counts = {0};
    if (network_keeps(network, in)) {
        match_takes(network, joint);
        outcome->conserves &= in->strangers == 0;
        return true;
    }
    if (!match_keys(network, joint, &counts))
        return false;
    /* One match among the outputs of many inputs may be chance. */
    joint->followed = network_node_is(network, in->to, NODE_SELECTS) ||
                      (joint->merges ? 2 * counts.matched > in->passages.count
                                     : counts.matched > counts.strays * (STRAY_PARTS - 1));
    bool pictures = in->media == MEDIA_RAW || out->media == MEDIA_RAW;
    if (out->passages.count > 0)
        outcome->conserves &= joint->followed && (pictures || counts.exact == counts.matched);
    outcome->reorders |= counts.reorders || (counts.exact < counts.matched &&
                                             (in->media != MEDIA_RAW || out->media != MEDIA_RAW));
    outcome->strays += joint->merges ? 0 : counts.strays + counts.repeats;
    return true;
}

/* A header has no timestamp, and the slices of a picture share one. */
static bool is_own_frame(const struct network_edge *edge, size_t at)
{
    return edge->media != MEDIA_CODED || (links_stamp(edge->passages.items[at].arrived_key) &&
                                          !repeats_stamp(edge, at) && !repeats_stamp(edge, at + 1));
}

static void mark_drops(const struct network *network, struct network_edge *edge,
                       struct outcome_of_input outcome)
{
    struct passage *passages = edge->passages.items;
    size_t first = 0, end = edge->passages.count, missing = 0;
    /* The first takes at a new link may have been read before the link was. */
    while (network_keeps(network, edge) && first < end && passages[first].taker == NO_ID)
        first++;
    if (network_node_is(network, edge->to, NODE_GATES))
        end -= end < RESTAMPED_BEHIND ? end : RESTAMPED_BEHIND;
    else
        while (end > 0 && !passages[end - 1].left)
            end--;
    if (outcome.reorders)
        end -= end < MOST_REORDERED ? end : MOST_REORDERED;
    if (!outcome.conserves || network_node_is(network, edge->to, NODE_SELECTS))
        return;
    for (size_t i = first; i < end; i++)
        missing += !passages[i].left && !passages[i].discarded && is_own_frame(edge, i);
    /* An output that matched nothing may be the one that is missing. */
    for (size_t i = first; missing > outcome.strays && i < end; i++)
        passages[i].dropped = !passages[i].left && !passages[i].discarded && is_own_frame(edge, i);
}

static bool join(struct lineage *lineage, struct network *network, uint32_t id)
{
    struct network_edge *in = &network->edges.items[id];
    const struct network_node *node = &network->nodes.items[in->to];
    struct outcome_of_input outcome = {.conserves = in->strangers == 0};
    bool pairs = node->traits & NODE_PAIRS;
    bool merges = !pairs && (node->first_in != id || in->next_in != NO_ID);
    in->first_joint = (uint32_t)lineage->joints.count;
    for (uint32_t out = node->first_out; out != NO_ID && lineage->joints.count < MOST_JOINTS;
         out = network->edges.items[out].next_out) {
        if (pairs && !network_pads_pair(network, in->to_pad, network->edges.items[out].from_pad))
            continue;
        if (!ARRAY_PUSH(lineage->joints, (struct joint){.in = id, .out = out, .merges = merges}))
            return false;
        struct joint *joint = &lineage->joints.items[lineage->joints.count - 1];
        if (!match(network, joint, &outcome))
            return false;
        for (size_t i = 0; i < in->passages.count; i++)
            in->passages.items[i].left |= joint->next[i] != NO_ID;
    }
    /* What an operator has taken is not lost, whether or not it passes anything on. */
    if (in->media != MEDIA_RAW || in->first_joint == lineage->joints.count)
        for (size_t i = 0; i < in->passages.count; i++)
            in->passages.items[i].left |= in->passages.items[i].taker != NO_ID;
    mark_drops(network, in, outcome);
    return true;
}

bool lineage_open(struct lineage *lineage, struct network *network)
{
    *lineage = (struct lineage){0};
    for (uint32_t id = 0; id < network->edges.count; id++)
        if (!join(lineage, network, id))
            return false;
    return true;
}

void lineage_close(struct lineage *lineage)
{
    for (size_t i = 0; i < lineage->joints.count; i++)
        free(lineage->joints.items[i].next);
    free(lineage->joints.items);
}
