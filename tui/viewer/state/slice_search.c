/* Names are matched once for each label. Rows are then searched in stretches of time that widen
 * until one is a step's worth of work, so that the cost goes with the distance to the match. */
#include "tui/viewer/state/slice_search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/naming/caption.h"
#include "model/naming/names.h"
#include "model/naming/sites.h"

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
    FIT_BY_SLICE, /* depends on the number in its name, or on who submitted or holds */
};

struct slice_search {
    const struct trace *trace;
    const char *query; /* NULL when it looks for the slowest like `from` */
    uint8_t *fits;     /* by label */
    unsigned lane_kinds;
    bool named_elsewhere; /* so that samples which are folded under ranges are passed over */
    int direction;
    struct placed from;
    struct span left, behind; /* start times not yet searched, and those for after going round */
    int64_t reach_ns;
    size_t slice_effort, row_effort;
    struct slice_search_result result;
};

static enum fit fit_of(const struct slice_search *search, uint32_t id)
{
    const struct label *label = trace_label(search->trace, id);
    const char *name = trace_text(search->trace, label->name);
    char buffer[CAPTION_BYTES], start[CAPTION_BYTES];
    if (kinds_slice_is(label->kind, SLICE_IS_NAMELESS) || label->kind == SLICE_STACK)
        return FIT_NONE;
    if (slice_descriptors[label->kind].lane == LANE_ENGINE)
        return strcasestr(name, search->query) ? FIT_ALWAYS : FIT_BY_SLICE;
    if (strcasestr(name, search->query) ||
        (!(label->flags & LABEL_NUMBERED) && label->kind != SLICE_KERNEL &&
         strcasestr(caption_slice(search->trace, (struct slice){.label = id}, buffer),
                    search->query)))
        return FIT_ALWAYS;
    size_t length = strcspn(search->query, "0123456789");
    snprintf(start, sizeof start, "%.*s", (int)length, search->query);
    if (label_is_range(label) &&
        strcasestr(caption_family(search->trace, (struct slice){.label = id}, buffer),
                   search->query))
        return label->flags & LABEL_NUMBERED && search->query[length] ? FIT_BY_SLICE : FIT_ALWAYS;
    return label->flags & LABEL_NUMBERED && search->query[length] && strcasestr(name, start)
               ? FIT_BY_SLICE
               : FIT_NONE;
}

/* By its function, or by "app.py:41". `texts` remembers each function's enum fit, plus one. */
static bool frame_fits(const struct slice_search *search, uint8_t *texts, uint32_t link)
{
    const struct trace *trace = search->trace;
    const struct stack_frame *frame = trace_frame(trace, link);
    const char *colon = strrchr(search->query, ':');
    if (colon && colon[1] >= '0' && colon[1] <= '9')
        return strtoul(colon + 1, NULL, 10) == frame->line &&
               (strcasestr(sites_place(trace, link).text, search->query) ||
                strncasecmp(sites_function(trace, link).text, search->query,
                            (size_t)(colon - search->query)) == 0);
    uint32_t text = frame->function ? frame->function : frame->file;
    if (texts[text] == 0)
        texts[text] = 1 + (strcasestr(sites_function(trace, link).text, search->query) ? FIT_ALWAYS
                                                                                       : FIT_NONE);
    return texts[text] == 1 + FIT_ALWAYS;
}

/* A sample is found by the frames that the timeline can show of it. */
static bool fit_samples(struct slice_search *search, struct thread_digest *digest)
{
    uint8_t *texts = calloc((size_t)trace_text_count(search->trace) + 1, 1);
    for (uint32_t id = 0; texts && id < trace_label_count(search->trace); id++) {
        if (trace_label(search->trace, id)->kind != SLICE_STACK)
            continue;
        struct stack_path path = thread_digest_path(digest, id);
        for (uint32_t i = 0; i < path.count + path.calls_library && !search->fits[id]; i++)
            search->fits[id] =
                frame_fits(search, texts, path.steps[i].link) ? FIT_ALWAYS : FIT_NONE;
        search->lane_kinds |= (search->fits[id] ? 1U : 0) << LANE_STACKS;
    }
    bool done = texts != NULL;
    free(texts);
    return done;
}

struct slice_search *slice_search_open_named(const struct trace *trace,
                                             struct thread_digest *digest, struct span extent,
                                             const char *query, struct placed from, int direction)
{
    uint32_t labels = trace_label_count(trace);
    struct slice_search *search = slice_search_open_slowest(trace, extent, from);
    if (!search || !(search->fits = calloc(labels + 1, 1))) {
        free(search);
        return NULL;
    }
    struct span earlier = span_clip(search->left, (struct span){TIME_MIN, from.slice.start_ns + 1});
    struct span later = span_clip(search->left, (struct span){from.slice.start_ns, TIME_MAX});
    search->query = query;
    search->direction = direction;
    search->left = direction > 0 ? later : earlier;
    search->behind = direction > 0 ? earlier : later;
    for (uint32_t id = 0; id < labels; id++)
        if ((search->fits[id] = (uint8_t)fit_of(search, id)) != FIT_NONE)
            search->lane_kinds |= 1U << slice_descriptors[trace_label(trace, id)->kind].lane;
    search->named_elsewhere = (search->lane_kinds & ~(1U << LANE_ENGINE)) != 0;
    if (fit_samples(search, digest))
        return search;
    slice_search_close(search);
    return NULL;
}

struct slice_search *slice_search_open_slowest(const struct trace *trace, struct span extent,
                                               struct placed like)
{
    struct slice_search *search = malloc(sizeof *search);
    if (search)
        *search = (struct slice_search){.trace = trace,
                                        .direction = 1,
                                        .from = like,
                                        .left = {extent.from_ns, extent.to_ns + 1},
                                        .reach_ns = FIRST_REACH_NS,
                                        .result = {.found = {.lane = NO_ID}}};
    return search;
}

void slice_search_close(struct slice_search *search)
{
    if (search)
        free(search->fits);
    free(search);
}

bool slice_search_is_like(const struct trace *trace, struct slice a, struct slice b)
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
                slice_search_is_like(trace, slice, like.slice))
                best = (struct placed){like.lane, r, slice};
        }
    }
    return best;
}

struct placed slice_search_slowest_in(const struct trace *trace, struct placed like,
                                      struct placed best, struct span span)
{
    best = slowest_of(trace, like, best, span, &(size_t){0});
    return best.lane == NO_ID ? like : best;
}

static bool matches(struct slice_search *search, struct slice slice)
{
    char buffer[CAPTION_BYTES];
    search->slice_effort++;
    if (search->fits[slice.label] != FIT_BY_SLICE)
        return search->fits[slice.label] == FIT_ALWAYS;
    search->slice_effort += NAME_EFFORT;
    return strcasestr(caption_slice(search->trace, slice, buffer), search->query) ||
           strcasestr(caption_family(search->trace, slice, buffer), search->query);
}

/* Whether `a` is met before `b`. Slices that start together go by their place. */
static bool precedes(const struct slice_search *search, struct placed a, struct placed b)
{
    int64_t order = a.slice.start_ns != b.slice.start_ns ? a.slice.start_ns - b.slice.start_ns
                    : a.lane != b.lane                   ? (int64_t)a.lane - b.lane
                                                         : (int64_t)a.row - b.row;
    return order * search->direction < 0;
}

/* An engine's name finds all its jobs. */
static bool is_named_engine(const struct slice_search *search, uint32_t id)
{
    const struct trace *trace = search->trace;
    const struct lane *lane = &trace->lanes.items[id];
    return lane->kind == LANE_ENGINE &&
           strcasecmp(trace_text(trace, trace->meters.items[lane->owner].name), search->query) == 0;
}

static void search_row(struct slice_search *search, struct placed at, struct span span)
{
    const struct row *row = search->trace->lanes.items[at.lane].rows.items[at.row];
    size_t first = row_starting_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    struct placed *best = &search->result.found;
    bool whole = is_named_engine(search, at.lane);
    search->row_effort += ROW_EFFORT;
    for (size_t n = 0; first + n < end; n++) {
        at.slice = row_slice(row, search->direction > 0 ? first + n : end - 1 - n);
        if (best->lane != NO_ID && !precedes(search, at, *best))
            return;
        if ((whole ? search->fits[at.slice.label] != FIT_NONE : matches(search, at.slice)) &&
            (search->result.went_round || precedes(search, search->from, at)))
            *best = at;
    }
}

static void search_stretch(struct slice_search *search)
{
    struct span span = search->left;
    int64_t reach_ns = min_ns(search->reach_ns, span_length_ns(span));
    size_t effort = search->slice_effort;
    if (search->direction > 0)
        search->left.from_ns = span.to_ns = span.from_ns + reach_ns;
    else
        search->left.to_ns = span.from_ns = span.to_ns - reach_ns;
    if (!search->query)
        search->result.found = slowest_of(search->trace, search->from, search->result.found, span,
                                          &search->slice_effort);
    for (uint32_t id = 0; search->lane_kinds && id < search->trace->lanes.count; id++) {
        const struct lane *lane = &search->trace->lanes.items[id];
        if (lane->kind == LANE_STACKS && search->named_elsewhere &&
            search->trace->threads.items[lane->owner].lanes[LANE_RANGES] != NO_ID)
            continue;
        for (uint32_t r = 0; (search->lane_kinds >> lane->kind & 1) && r < lane->rows.count; r++)
            search_row(search, (struct placed){.lane = id, .row = r}, span);
    }
    effort = search->slice_effort - effort;
    if (effort < STEP_EFFORT / 2)
        search->reach_ns = min_ns(search->reach_ns, -TIME_MIN / 2) * 2;
    else if (effort > STEP_EFFORT)
        search->reach_ns = search->reach_ns / 2 + 1;
}

bool slice_search_step(struct slice_search *search, struct slice_search_result *result)
{
    search->slice_effort = search->row_effort = 0;
    while (!search->query || search->result.found.lane == NO_ID) {
        if (span_length_ns(search->left) == 0 && span_length_ns(search->behind) == 0)
            break;
        if (search->slice_effort + search->row_effort >= STEP_EFFORT / 2)
            return false;
        if (span_length_ns(search->left) == 0) {
            search->left = search->behind;
            search->behind = (struct span){0};
            search->result.went_round = true;
        }
        search_stretch(search);
    }
    *result = search->result;
    if (!search->query && result->found.lane == NO_ID)
        result->found = search->from;
    return true;
}
