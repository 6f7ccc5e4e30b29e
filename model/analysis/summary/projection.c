/* Each depth of a stream's ranges offers a name: the range that most of its work has there, or the
 * two or three that share it. The stream takes the outermost that the fewest other streams offer,
 * so "frame" loses to "detector". */
#include "model/analysis/summary/projection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/naming/frameworks.h"

enum {
    SAMPLES = 32,
    MISSES_ALLOWED = 12,
    NAMES_JOINED = 3,
    AROUND = 48,
    MOST_CALLS = 5000,
    MOST_WORK = 100000,
    TRAITS_KNOWN = 0x80,
};

struct offer {
    uint32_t name; /* in the table of names */
    bool counted;  /* its ranges carry a counter, as frames do */
};

struct stream_projection {
    struct stream_caption caption;
    uint32_t hint;
    struct offer offers[PROJECTION_DEPTH];
    size_t offer_count;
};

struct projection {
    const struct trace *trace;
    ARRAY(struct stream_projection) streams;
    ARRAY(uint8_t) traits;
};

struct projection *projection_open(const struct trace *trace)
{
    struct projection *projection = calloc(1, sizeof *projection);
    if (projection)
        projection->trace = trace;
    return projection;
}

void projection_close(struct projection *projection)
{
    if (!projection)
        return;
    free(projection->streams.items);
    free(projection->traits.items);
    free(projection);
}

const struct stream_caption *projection_of_stream(const struct projection *projection,
                                                  uint32_t stream)
{
    static const struct stream_caption none;
    return stream < projection->streams.count ? &projection->streams.items[stream].caption : &none;
}

unsigned projection_traits(struct projection *projection, uint32_t label)
{
    while (projection->traits.count <= label)
        if (!ARRAY_PUSH(projection->traits, 0))
            return frameworks_traits(projection->trace, label);
    if (!projection->traits.items[label])
        projection->traits.items[label] =
            (uint8_t)(frameworks_traits(projection->trace, label) | TRAITS_KNOWN);
    return projection->traits.items[label] & ~(unsigned)TRAITS_KNOWN;
}

size_t projection_ranges(struct projection *projection, uint32_t stream, struct slice work,
                         struct placed ranges[PROJECTION_DEPTH])
{
    const struct trace *trace = projection->trace;
    if (stream >= projection->streams.count)
        return 0;
    uint32_t *hint = &projection->streams.items[stream].hint;
    struct placed call =
        correlation_launch(trace, trace->streams.items[stream].process, work, *hint);
    if (call.lane == NO_ID)
        return 0;
    *hint = call.lane;
    struct placed around[AROUND];
    size_t count = 0, found = correlation_around(
                          trace, trace->lanes.items[call.lane].owner,
                          (struct span){call.slice.start_ns, call.slice.start_ns}, around, AROUND);
    for (size_t i = 0; i < found; i++) {
        unsigned kind = trace_label(trace, around[i].slice.label)->kind;
        if (kind == SLICE_TRANSIT || (projection_traits(projection, around[i].slice.label) &
                                      (RANGE_NOT_WORK | RANGE_IN_TO_OUT | RANGE_ENVELOPE)))
            continue;
        if (kind == SLICE_ELEMENT)
            count = 0;
        if (count < PROJECTION_DEPTH)
            ranges[count++] = around[i];
    }
    return count;
}

struct range_samples {
    struct offer at[PROJECTION_DEPTH][SAMPLES];
    size_t counts[PROJECTION_DEPTH];
};

static void take_sample(struct projection *projection, const struct placed *ranges, size_t count,
                        struct intern *names, struct range_samples *samples)
{
    for (size_t depth = 0; depth < count; depth++) {
        const struct label *label = trace_label(projection->trace, ranges[depth].slice.label);
        char buffer[sizeof(struct stream_caption){0}.name];
        if (label->kind == SLICE_OPERATOR)
            return;
        const char *name =
            frameworks_model(projection->trace, ranges[depth].slice, buffer, sizeof buffer);
        struct offer offer = {intern_add(names, name, strlen(name)),
                              (label->flags & LABEL_NUMBERED) && !strpbrk(name, "0123456789")};
        if (offer.name == NO_ID)
            return;
        samples->at[depth][samples->counts[depth]++] = offer;
        if (projection_traits(projection, ranges[depth].slice.label) & RANGE_FOLDS)
            return;
    }
}

/* Removes the commonest name from the samples, and returns how often it stood there. */
static size_t take_commonest(struct offer *offers, size_t *count, struct offer *best)
{
    size_t most = 0, kept = 0;
    for (size_t i = 0; i < *count; i++) {
        size_t same = 0;
        for (size_t j = 0; j < *count; j++)
            same += offers[j].name == offers[i].name;
        if (same > most) {
            most = same;
            *best = offers[i];
        }
    }
    for (size_t i = 0; i < *count; i++)
        if (offers[i].name != best->name)
            offers[kept++] = offers[i];
    *count = kept;
    return most;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The few names that make up most of `total` samples, joined; NO_ID if there are none. */
static struct offer offer_of(struct offer *offers, size_t count, size_t total, struct intern *names)
{
    const char *parts[NAMES_JOINED];
    struct offer best = {NO_ID, false};
    size_t used = 0, covered = 0;
    while (count > 0 && used < NAMES_JOINED && covered * 5 < total * 4) {
        covered += take_commonest(offers, &count, &best);
        parts[used++] = intern_key(names, best.name);
    }
    if (used == 0 || covered * 5 < total * 4)
        return (struct offer){NO_ID, false};
    qsort(parts, used, sizeof *parts, compare_names);
    char joined[sizeof(struct stream_caption){0}.name] = "";
    for (size_t i = 0, length = 0; i < used; i++, length = strlen(joined))
        snprintf(joined + length, sizeof joined - length, "%s%s", i ? "+" : "", parts[i]);
    return (struct offer){intern_add(names, joined, strlen(joined)), best.counted};
}

static void gather_offers(struct projection *projection, uint32_t stream, struct intern *names)
{
    struct stream_projection *entry = &projection->streams.items[stream];
    uint32_t lane = projection->trace->streams.items[stream].lane;
    entry->offer_count = 0;
    if (lane == NO_ID || projection->trace->lanes.items[lane].rows.count == 0)
        return;
    const struct row *row = projection->trace->lanes.items[lane].rows.items[0];
    struct range_samples samples = {.counts = {0}};
    size_t count = row_count(row), taken = count < SAMPLES ? count : SAMPLES;
    for (size_t i = 0, misses = 0; i < taken && misses < MISSES_ALLOWED; i++) {
        /* Steps of the golden ratio fall in with no pipeline's rhythm. */
        size_t index = count <= SAMPLES ? i : (size_t)((i + 1) * 40503 % 65536 * count >> 16);
        struct placed ranges[PROJECTION_DEPTH];
        size_t depths = projection_ranges(projection, stream, row_slice(row, index), ranges);
        misses = depths ? 0 : misses + 1;
        if (depths > entry->caption.depths)
            entry->caption.depths = (uint32_t)depths;
        take_sample(projection, ranges, depths, names, &samples);
    }
    for (size_t depth = 0; depth < PROJECTION_DEPTH; depth++) {
        struct offer offer =
            offer_of(samples.at[depth], samples.counts[depth], samples.counts[0], names);
        if (offer.name == NO_ID)
            break;
        entry->offers[entry->offer_count++] = offer;
    }
}

static void choose_name(struct projection *projection, uint32_t stream, const struct intern *names,
                        const uint32_t *offered)
{
    struct stream_projection *entry = &projection->streams.items[stream];
    char buffer[sizeof entry->caption.name];
    const char *name = "";
    uint32_t least = UINT32_MAX;
    for (uint32_t depth = 0; depth < entry->offer_count; depth++) {
        uint32_t score = offered[entry->offers[depth].name] * 2 + entry->offers[depth].counted;
        if (score < least) {
            least = score;
            entry->caption.depth = depth;
            name = intern_key(names, entry->offers[depth].name);
        }
    }
    const char *given = frameworks_stream(projection->trace, stream, buffer, sizeof buffer);
    /* A stream whose work has been trimmed away keeps the name that it had. */
    if (given[0] || name[0])
        snprintf(entry->caption.name, sizeof entry->caption.name, "%s", given[0] ? given : name);
}

bool projection_update(struct projection *projection)
{
    while (projection->streams.count < projection->trace->streams.count)
        if (!ARRAY_PUSH(projection->streams, (struct stream_projection){.hint = NO_ID}))
            return false;
    struct intern *names = intern_open();
    for (uint32_t s = 0; names && s < projection->streams.count; s++)
        gather_offers(projection, s, names);
    uint32_t *offered = names ? calloc(intern_count(names) + 1, sizeof *offered) : NULL;
    for (uint32_t s = 0; offered && s < projection->streams.count; s++) {
        const struct stream_projection *entry = &projection->streams.items[s];
        for (size_t i = 0; i < entry->offer_count; i++)
            offered[entry->offers[i].name] +=
                i == 0 || entry->offers[i].name != entry->offers[i - 1].name;
    }
    for (uint32_t s = 0; offered && s < projection->streams.count; s++)
        choose_name(projection, s, names, offered);
    bool done = offered != NULL;
    free(offered);
    intern_close(names);
    return done;
}

/* Adds the work of one row that calls in the span launched. A stream runs its work in the order of
 * launch, so the search ends at work whose call came after the span. */
static bool add_launched(const struct trace *trace, struct placed at, uint32_t calls,
                         struct span span, uint32_t first_id, uint32_t last_id, size_t *budget,
                         struct launched_work *launched)
{
    const struct lane *lane = &trace->lanes.items[at.lane];
    const struct row *row = lane->rows.items[at.row];
    for (size_t i = row_starting_from(row, span.from_ns - MS_NS); i < row_count(row); i++) {
        if ((*budget)-- == 0)
            return false;
        at.slice = row_slice(row, i);
        if (at.slice.arg == 0 || at.slice.arg - first_id >= UINT32_C(1) << 31)
            continue;
        if (at.slice.arg - first_id > last_id - first_id) {
            if (at.slice.arg - last_id > SAMPLES) /* racing threads get a little out of order */
                break;
            continue;
        }
        if (correlation_launch(trace, lane->process, at.slice, calls).lane != calls)
            continue;
        if (launched->count++ == 0 || at.slice.start_ns < launched->first.slice.start_ns)
            launched->first = at;
        launched->sum_ns += min_ns(at.slice.end_ns - at.slice.start_ns, TIME_MAX / MOST_WORK);
    }
    return true;
}

bool projection_launched(const struct trace *trace, uint32_t thread, struct span span,
                         struct launched_work *launched)
{
    *launched = (struct launched_work){.first = {.lane = NO_ID}};
    uint32_t calls = trace->threads.items[thread].lanes[LANE_CALLS];
    if (calls == NO_ID || trace->lanes.items[calls].rows.count == 0)
        return true;
    const struct row *row = trace->lanes.items[calls].rows.items[0];
    size_t first = row_starting_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    if (end - first > MOST_CALLS)
        return false;
    while (first < end && row_slice(row, first).arg == 0)
        first++;
    while (first < end && row_slice(row, end - 1).arg == 0)
        end--;
    size_t budget = MOST_WORK;
    for (uint32_t id = trace_first_lane(trace, trace->threads.items[thread].process, LANE_STREAM);
         first < end && id != NO_ID; id = trace->lanes.items[id].next) {
        const struct lane *lane = &trace->lanes.items[id];
        for (uint32_t r = 0; r < lane->rows.count; r++)
            if (!add_launched(trace, (struct placed){.lane = id, .row = r}, calls, span,
                              row_slice(row, first).arg, row_slice(row, end - 1).arg, &budget,
                              launched))
                return false;
    }
    return true;
}
