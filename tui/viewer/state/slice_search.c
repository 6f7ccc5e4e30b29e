/* Names are matched once for each label. Rows are then searched in stretches of time that widen
 * until one is a step's worth of work, so that the cost goes with the distance to the match. */
#include "tui/viewer/state/slice_search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/names.h"

/* Effort is counted in slices looked at. */
enum {
    STEP_EFFORT = 100000,
    ROW_EFFORT = 30,
    NAME_EFFORT = 60,
    FIRST_REACH_NS = 10000
};

enum fit {
    FIT_NONE,
    FIT_ALWAYS,
    FIT_BY_NUMBER, /* depends on the number in the slice's name */
};

struct hunt {
    const struct trace *trace;
    const char *query; /* NULL when it looks for the slowest like `from` */
    uint8_t *fits;     /* by label */
    unsigned lane_kinds;
    int direction;
    struct placed from;
    struct span left, behind; /* start times not yet searched, and those for after going round */
    int64_t reach_ns;
    size_t slice_effort, row_effort;
    struct hunt_result result;
};

static enum fit fit_of(const struct hunt *hunt, uint32_t id)
{
    const struct label *label = trace_label(hunt->trace, id);
    const char *name = trace_text(hunt->trace, label->name);
    char buffer[CAPTION_BYTES], start[CAPTION_BYTES];
    if (label->kind > SLICE_OS || (label->kind > SLICE_GRAPH && label->kind < SLICE_OS))
        return FIT_NONE;
    if (strcasestr(name, hunt->query) ||
        (!(label->flags & LABEL_NUMBERED) && label->kind != SLICE_KERNEL &&
         strcasestr(caption_slice(hunt->trace, (struct slice){.label = id}, buffer), hunt->query)))
        return FIT_ALWAYS;
    size_t length = strcspn(hunt->query, "0123456789");
    snprintf(start, sizeof start, "%.*s", (int)length, hunt->query);
    if (label->kind <= SLICE_SPAN &&
        strcasestr(caption_family(hunt->trace, (struct slice){.label = id}, buffer), hunt->query))
        return label->flags & LABEL_NUMBERED && hunt->query[length] ? FIT_BY_NUMBER : FIT_ALWAYS;
    return label->flags & LABEL_NUMBERED && hunt->query[length] && strcasestr(name, start)
               ? FIT_BY_NUMBER
               : FIT_NONE;
}

static unsigned lanes_for(enum slice_kind kind)
{
    if (kind < SLICE_CALL)
        return 1 << LANE_RANGES | 1 << LANE_SPANS | 1 << LANE_MARKS;
    return 1U << (kind == SLICE_CALL ? LANE_CALLS : kind == SLICE_OS ? LANE_OS : LANE_STREAM);
}

struct hunt *hunt_open_named(const struct trace *trace, struct span extent, const char *query,
                             struct placed from, int direction)
{
    uint32_t labels = trace_label_count(trace);
    struct hunt *hunt = hunt_open_slowest(trace, extent, from);
    if (!hunt || !(hunt->fits = calloc(labels + 1, 1))) {
        free(hunt);
        return NULL;
    }
    struct span earlier = span_clip(hunt->left, (struct span){TIME_MIN, from.slice.start_ns + 1});
    struct span later = span_clip(hunt->left, (struct span){from.slice.start_ns, TIME_MAX});
    hunt->query = query;
    hunt->direction = direction;
    hunt->left = direction > 0 ? later : earlier;
    hunt->behind = direction > 0 ? earlier : later;
    for (uint32_t id = 0; id < labels; id++)
        if ((hunt->fits[id] = (uint8_t)fit_of(hunt, id)) != FIT_NONE)
            hunt->lane_kinds |= lanes_for(trace_label(trace, id)->kind);
    return hunt;
}

struct hunt *hunt_open_slowest(const struct trace *trace, struct span extent, struct placed like)
{
    struct hunt *hunt = malloc(sizeof *hunt);
    if (hunt)
        *hunt = (struct hunt){.trace = trace,
                              .direction = 1,
                              .from = like,
                              .left = {extent.from_ns, extent.to_ns + 1},
                              .reach_ns = FIRST_REACH_NS,
                              .result = {.found = {.lane = NO_ID}}};
    return hunt;
}

void hunt_close(struct hunt *hunt)
{
    if (hunt)
        free(hunt->fits);
    free(hunt);
}

bool hunt_is_like(const struct trace *trace, struct slice a, struct slice b)
{
    return a.label == b.label && names_stem_key(trace, a) == names_stem_key(trace, b);
}

static struct placed slowest_of(const struct trace *trace, struct placed like, struct placed best,
                                struct span span, size_t *effort)
{
    const struct lane *lane = &trace->lanes.items[like.lane];
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t end = row_starting_from(row, span.to_ns);
        for (size_t i = row_open_from(row, span.from_ns); i < end; i++, ++*effort) {
            struct slice slice = row_slice(row, i);
            if ((best.lane == NO_ID ||
                 slice.end_ns - slice.start_ns > best.slice.end_ns - best.slice.start_ns) &&
                hunt_is_like(trace, slice, like.slice))
                best = (struct placed){like.lane, r, slice};
        }
    }
    return best;
}

struct placed hunt_slowest_in(const struct trace *trace, struct placed like, struct placed best,
                              struct span span)
{
    best = slowest_of(trace, like, best, span, &(size_t){0});
    return best.lane == NO_ID ? like : best;
}

static bool matches(struct hunt *hunt, struct slice slice)
{
    char buffer[CAPTION_BYTES];
    hunt->slice_effort++;
    if (hunt->fits[slice.label] != FIT_BY_NUMBER)
        return hunt->fits[slice.label] == FIT_ALWAYS;
    hunt->slice_effort += NAME_EFFORT;
    return strcasestr(caption_slice(hunt->trace, slice, buffer), hunt->query) ||
           strcasestr(caption_family(hunt->trace, slice, buffer), hunt->query);
}

/* Whether `a` is met before `b`. Slices that start together go by their place. */
static bool precedes(const struct hunt *hunt, struct placed a, struct placed b)
{
    int64_t order = a.slice.start_ns != b.slice.start_ns ? a.slice.start_ns - b.slice.start_ns
                    : a.lane != b.lane                   ? (int64_t)a.lane - b.lane
                                                         : (int64_t)a.row - b.row;
    return order * hunt->direction < 0;
}

static void search_row(struct hunt *hunt, struct placed at, struct span span)
{
    const struct row *row = hunt->trace->lanes.items[at.lane].rows.items[at.row];
    size_t first = row_starting_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    struct placed *best = &hunt->result.found;
    hunt->row_effort += ROW_EFFORT;
    for (size_t n = 0; first + n < end; n++) {
        at.slice = row_slice(row, hunt->direction > 0 ? first + n : end - 1 - n);
        if (best->lane != NO_ID && !precedes(hunt, at, *best))
            return;
        if (matches(hunt, at.slice) && (hunt->result.went_round || precedes(hunt, hunt->from, at)))
            *best = at;
    }
}

static void search_stretch(struct hunt *hunt)
{
    struct span span = hunt->left;
    int64_t reach_ns = min_ns(hunt->reach_ns, span_length_ns(span));
    size_t effort = hunt->slice_effort;
    if (hunt->direction > 0)
        hunt->left.from_ns = span.to_ns = span.from_ns + reach_ns;
    else
        hunt->left.to_ns = span.from_ns = span.to_ns - reach_ns;
    if (!hunt->query)
        hunt->result.found =
            slowest_of(hunt->trace, hunt->from, hunt->result.found, span, &hunt->slice_effort);
    for (uint32_t id = 0; hunt->lane_kinds && id < hunt->trace->lanes.count; id++) {
        const struct lane *lane = &hunt->trace->lanes.items[id];
        for (uint32_t r = 0; (hunt->lane_kinds >> lane->kind & 1) && r < lane->rows.count; r++)
            search_row(hunt, (struct placed){.lane = id, .row = r}, span);
    }
    effort = hunt->slice_effort - effort;
    if (effort < STEP_EFFORT / 2)
        hunt->reach_ns = min_ns(hunt->reach_ns, -TIME_MIN / 2) * 2;
    else if (effort > STEP_EFFORT)
        hunt->reach_ns = hunt->reach_ns / 2 + 1;
}

bool hunt_step(struct hunt *hunt, struct hunt_result *result)
{
    hunt->slice_effort = hunt->row_effort = 0;
    while (!hunt->query || hunt->result.found.lane == NO_ID) {
        if (span_length_ns(hunt->left) == 0 && span_length_ns(hunt->behind) == 0)
            break;
        if (hunt->slice_effort + hunt->row_effort >= STEP_EFFORT / 2)
            return false;
        if (span_length_ns(hunt->left) == 0) {
            hunt->left = hunt->behind;
            hunt->behind = (struct span){0};
            hunt->result.went_round = true;
        }
        search_stretch(hunt);
    }
    *result = hunt->result;
    if (!hunt->query && result->found.lane == NO_ID)
        result->found = hunt->from;
    return true;
}
