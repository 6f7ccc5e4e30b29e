/* A range counts with its whole length. An element or a probe counts with its self time: less the
 * elements after it, and less its waits on a queue or the clock. */
#include "model/analysis/stalls/overrun.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/analysis/stalls/account.h"
#include "model/analysis/stalls/inquest.h"
#include "model/base/quantile.h"
#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "model/naming/names.h"
#include "model/naming/sites.h"

enum {
    MOST_NAMES = 1024,
    EARLIER_CALLS = 15,
    SLICES_SEARCHED = 4096,
    /* In a process that has just started, the first calls load and tune. */
    WARM_UP_CALLS = 3
};

struct overrun_search {
    const struct trace *trace;
    const struct condition *condition;
    struct intern *names, *stem_ids;
    ARRAY(bool) matches; /* by stem */
    struct overrun *overrun;
    int64_t longest_ns;
    struct contrast contrast;
    bool failed;
};

/* What came before a call. */
struct earlier_calls {
    int64_t lengths_ns[EARLIER_CALLS];
    size_t count;
    struct span last;
};

static bool offer(struct overrun_search *search, const char *name)
{
    if (search->names && name[0] && intern_count(search->names) < MOST_NAMES)
        search->failed |= intern_add(search->names, name, strlen(name)) == NO_ID;
    return strcasecmp(name, search->condition->name) == 0;
}

/* A probe goes by element.pad, by its function, and by its element. */
static bool is_called(struct overrun_search *search, struct slice slice)
{
    const struct trace *trace = search->trace;
    const struct label *label = trace_label(trace, slice.label);
    bool probe = label->kind == SLICE_PROBE;
    if (label_is_range(label) ? (frameworks_traits(trace, slice.label) & RANGE_NOT_WORK) ||
                                    (label->flags & LABEL_CUT_START)
                              : !probe && label->kind != SLICE_ELEMENT)
        return false;
    char buffer[CAPTION_BYTES];
    const char *name = frameworks_stage(trace, slice, buffer, sizeof buffer);
    const char *wanted = search->condition->name, *dot = probe ? strrchr(name, '.') : NULL;
    bool by_element = dot && (size_t)(dot - name) == strlen(wanted) &&
                      strncasecmp(name, wanted, strlen(wanted)) == 0;
    bool by_name = offer(search, name);
    return (probe && label->stack &&
            offer(search, sites_plain_function(trace, label->stack).text)) ||
           by_name || by_element;
}

static bool matches(struct overrun_search *search, struct slice slice)
{
    uint64_t key = names_stem_key(search->trace, slice);
    uint32_t id = intern_add(search->stem_ids, &key, sizeof key);
    if (id == search->matches.count)
        search->failed |= !ARRAY_PUSH(search->matches, is_called(search, slice));
    search->failed |= id >= search->matches.count;
    return !search->failed && search->matches.items && search->matches.items[id];
}

static bool is_elements(const struct trace *trace, struct slice slice)
{
    return slice_descriptors[trace_label(trace, slice.label)->kind].sources >> SOURCE_ELEMENTS & 1;
}

/* `inner` is the row of what is nested in it. */
static int64_t own_ns(const struct trace *trace, const struct lane *lane, size_t inner,
                      struct slice slice)
{
    int64_t length_ns = slice.end_ns - slice.start_ns;
    if (!is_elements(trace, slice) || inner >= lane->rows.count)
        return length_ns;
    const struct row *row = lane->rows.items[inner];
    for (size_t at = row_starting_from(row, slice.start_ns); at < row_count(row); at++) {
        struct slice nested = row_slice(row, at);
        if (nested.start_ns >= slice.end_ns)
            break;
        length_ns -= is_elements(trace, nested) ? nested.end_ns - nested.start_ns : 0;
    }
    return length_ns;
}

static struct earlier_calls find_earlier(const struct trace *trace, const struct lane *lane,
                                         struct slice slice)
{
    struct earlier_calls earlier = {.last = {slice.start_ns, slice.start_ns}};
    const struct label *own = trace_label(trace, slice.label);
    for (size_t depth = 0; depth < lane->rows.count && earlier.count == 0; depth++) {
        const struct row *row = lane->rows.items[depth];
        size_t at = row_starting_from(row, slice.start_ns);
        for (size_t n = 0; at-- > 0 && n < SLICES_SEARCHED && earlier.count < EARLIER_CALLS; n++) {
            struct slice call = row_slice(row, at);
            const struct label *label = trace_label(trace, call.label);
            if (label->name != own->name || label->kind != own->kind ||
                label->category != own->category)
                continue;
            if (earlier.count == 0)
                earlier.last = slice_span(call);
            earlier.lengths_ns[earlier.count++] = own_ns(trace, lane, depth + 1, call);
        }
    }
    return earlier;
}

static bool is_warm(const struct trace *trace, uint32_t process, size_t earlier)
{
    return earlier >= WARM_UP_CALLS ||
           trace->processes.items[process].life.from_ns < trace->window.from_ns;
}

static void keep(struct overrun_search *search, struct stall stall, int64_t length_ns,
                 struct earlier_calls *earlier)
{
    stall.usual_ns =
        earlier->count ? quantile_of(earlier->lengths_ns, earlier->count, 50) : UNMEASURED;
    stall.slow_frames = 1;
    stall.one_call = true;
    search->overrun->found = true;
    search->overrun->stall = stall;
    search->longest_ns = length_ns;
    search->contrast = (struct contrast){stall.span, earlier->last, 1};
}

static void weigh(struct overrun_search *search, struct placed call, int64_t length_ns, bool open)
{
    const struct trace *trace = search->trace;
    const struct lane *lane = &trace->lanes.items[call.lane];
    if (length_ns <= search->longest_ns)
        return;
    struct earlier_calls earlier = find_earlier(trace, lane, call.slice);
    if (!is_warm(trace, lane->process, earlier.count))
        return;
    struct stall stall = {.process = lane->process,
                          .span = {call.slice.start_ns, call.slice.end_ns},
                          .unended =
                              open || (trace_label(trace, call.slice.label)->flags & LABEL_CUT_END),
                          .thread = lane->owner,
                          .at = call};
    char buffer[sizeof stall.name];
    snprintf(stall.name, sizeof stall.name, "%s",
             frameworks_stage(trace, call.slice, buffer, sizeof buffer));
    keep(search, stall, length_ns, &earlier);
}

static void search_lane(struct overrun_search *search, uint32_t id, struct span span)
{
    const struct trace *trace = search->trace;
    const struct lane *lane = &trace->lanes.items[id];
    for (uint32_t depth = 0; depth < lane->rows.count; depth++) {
        const struct row *row = lane->rows.items[depth];
        for (size_t at = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
             at < end; at++) {
            struct slice slice = row_slice(row, at);
            if (!matches(search, slice))
                continue;
            search->overrun->calls++;
            if (slice.end_ns - slice.start_ns > search->longest_ns &&
                span.to_ns - slice.start_ns > search->condition->bound_ns)
                weigh(search, (struct placed){id, depth, slice},
                      own_ns(trace, lane, depth + 1, slice), false);
        }
    }
    /* Until it ends, what is nested in an open slice lies in the outermost row. */
    for (uint32_t depth = 0; depth < lane->open.count; depth++) {
        struct slice slice = lane->open.items[depth], own = slice;
        own.end_ns = min_ns(own.end_ns, span.to_ns);
        if (!matches(search, slice))
            continue;
        search->overrun->calls++;
        if (is_elements(trace, slice) && depth + 1 < lane->open.count &&
            is_elements(trace, lane->open.items[depth + 1]))
            own.end_ns = min_ns(own.end_ns, lane->open.items[depth + 1].start_ns);
        weigh(search, (struct placed){id, depth, slice}, own_ns(trace, lane, 0, own), true);
    }
}

static void search_model(struct overrun_search *search, const struct model *model, struct span span)
{
    const struct model_frame *frames = model->each_frame.items;
    search->overrun->frames += model->each_frame.count;
    for (size_t i = 1; i < model->each_frame.count; i++) {
        int64_t length_ns = span_length_ns(frames[i].span);
        if (length_ns <= search->longest_ns || frames[i].span.to_ns < span.from_ns ||
            !is_warm(search->trace, model->process, i))
            continue;
        struct stall stall = {.process = model->process,
                              .span = frames[i].span,
                              .thread = frames[i].thread,
                              .at.lane = NO_ID};
        snprintf(stall.name, sizeof stall.name, "%s", model->name);
        keep(search, stall, length_ns,
             &(struct earlier_calls){{model->latency_ns}, 1, frames[i - 1].span});
    }
}

bool overrun_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                  const struct condition *condition, struct intern *names, struct overrun *overrun)
{
    *overrun = (struct overrun){0};
    struct overrun_search search = {
        trace,         condition,          names,
        intern_open(), .overrun = overrun, .longest_ns = condition->bound_ns};
    search.failed = !search.stem_ids;
    for (uint32_t id = 0; id < trace->lanes.count && !search.failed; id++)
        if (kinds_lane_is(trace->lanes.items[id].kind, LANE_HAS_RANGES))
            search_lane(&search, id, span);
    /* A model that is named after its range is judged by that. */
    for (size_t g = 0; analysis && g < analysis->gpus.count; g++)
        for (size_t m = 0; m < analysis->gpus.items[g].models.count; m++)
            if (offer(&search, analysis->gpus.items[g].models.items[m].name) && overrun->calls == 0)
                search_model(&search, &analysis->gpus.items[g].models.items[m], span);
    intern_close(search.stem_ids);
    free(search.matches.items);
    if (search.failed || !overrun->found)
        return !search.failed;
    struct reason reason;
    if (!inquest_hold(trace, overrun->stall.thread, NULL, search.contrast, &reason))
        return false;
    account_give(trace, &reason, &overrun->stall);
    return true;
}
