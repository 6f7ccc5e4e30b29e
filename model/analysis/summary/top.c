/* Two passes over the span: one counts, the other lays each entry's lengths side by side, so that
 * the quantiles are exact at 8 bytes a slice. */
#include "model/analysis/summary/top.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/work/preemption.h"
#include "model/base/quantile.h"
#include "model/naming/caption.h"
#include "model/naming/names.h"

struct label_entry {
    uint64_t key;
    uint32_t entry; /* plus one */
};

struct pass {
    const struct trace *trace;
    struct span span;
    uint32_t residency;
    struct top *top;
    struct label_entry *labels;
    int64_t *lengths_ns; /* NULL in the first pass */
    size_t *ends;        /* of each entry's lengths */
};

static enum top_kind kind_of(enum slice_kind kind)
{
    switch (kind) {
    case SLICE_KERNEL:
    case SLICE_GRAPH:
        return TOP_KERNEL;
    case SLICE_COPY:
    case SLICE_MEMSET:
        return TOP_COPY;
    case SLICE_CALL:
        return TOP_CALL;
    case SLICE_ELEMENT_WAIT:
    case SLICE_TRANSIT:
        return TOP_KINDS;
    default:
        return TOP_RANGE;
    }
}

static struct top_entry *entry_of(struct pass *pass, struct slice slice, const struct label *label)
{
    struct top *top = pass->top;
    struct label_entry *known = &pass->labels[slice.label];
    uint64_t key = label->flags & LABEL_NUMBERED ? names_stem_key(pass->trace, slice) : 0;
    if (known->entry && known->key == key)
        return &top->entries.items[known->entry - 1];
    /* Kernels that share a short name are different kernels, so the whole name's id is in the key.
     */
    char buffer[CAPTION_BYTES], text[CAPTION_BYTES + 16];
    enum top_kind kind = kind_of(label->kind);
    snprintf(text, sizeof text, "%d%08x%.*s", kind, kind == TOP_KERNEL ? label->name : 0,
             CAPTION_BYTES, caption_family(pass->trace, slice, buffer));
    uint32_t id = intern_add(top->names, text, strlen(text));
    if (id == NO_ID)
        return NULL;
    struct top_entry entry = {.kind = kind,
                              .name = (const char *)intern_key(top->names, id) + 9,
                              .figures = {0, 0, -1, -1, -1},
                              .longest = {.lane = NO_ID}};
    if (id == top->entries.count && !ARRAY_PUSH(top->entries, entry))
        return NULL;
    *known = (struct label_entry){key, id + 1};
    return &top->entries.items[id];
}

static int64_t own_ns(const struct pass *pass, const struct top_entry *entry, uint32_t lane,
                      struct span span)
{
    if (pass->residency == NO_ID || entry->kind != TOP_KERNEL ||
        pass->trace->lanes.items[lane].kind != LANE_STREAM)
        return span_length_ns(span);
    return span_length_ns(span) -
           preemption_of(pass->trace, pass->residency, pass->trace->lanes.items[lane].owner, span)
               .away_ns;
}

static bool visit(struct pass *pass, struct placed at)
{
    const struct label *label = trace_label(pass->trace, at.slice.label);
    if (kind_of(label->kind) == TOP_KINDS)
        return true;
    struct top_entry *entry = entry_of(pass, at.slice, label);
    if (!entry)
        return false;
    int64_t length_ns = own_ns(pass, entry, at.lane, slice_span(at.slice));
    bool whole = !(label->flags & (LABEL_CUT_START | LABEL_CUT_END));
    if (pass->lengths_ns) {
        if (whole)
            pass->lengths_ns[pass->ends[entry - pass->top->entries.items]++] = length_ns;
        return true;
    }
    struct span inside = span_clip(pass->span, slice_span(at.slice));
    int64_t inside_ns = own_ns(pass, entry, at.lane, inside);
    pass->top->preempted |= inside_ns < span_length_ns(inside);
    entry->figures[TOP_COUNT]++;
    entry->figures[TOP_TOTAL] += min_ns(inside_ns, TIME_MAX - entry->figures[TOP_TOTAL]);
    if (entry->longest.lane == NO_ID || (whole && length_ns > entry->figures[TOP_MAX]))
        entry->longest = at;
    if (whole)
        entry->figures[TOP_MAX] = max_ns(entry->figures[TOP_MAX], length_ns);
    return true;
}

static bool visit_all(struct pass *pass)
{
    for (uint32_t id = 0; id < pass->trace->lanes.count; id++) {
        const struct lane *lane = &pass->trace->lanes.items[id];
        bool wanted = lane->kind == LANE_RANGES || lane->kind == LANE_SPANS ||
                      lane->kind == LANE_CALLS || lane->kind == LANE_STREAM;
        for (uint32_t r = 0; wanted && r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            size_t end = row_starting_from(row, pass->span.to_ns);
            for (size_t i = row_open_from(row, pass->span.from_ns); i < end; i++)
                if (!visit(pass, (struct placed){id, r, row_slice(row, i)}))
                    return false;
        }
    }
    return true;
}

static bool find_quantiles(struct pass *pass)
{
    struct top *top = pass->top;
    size_t total = 0;
    pass->ends = calloc(top->entries.count + 1, sizeof *pass->ends);
    for (size_t i = 0; pass->ends && i < top->entries.count; i++) {
        pass->ends[i] = total;
        total += (size_t)top->entries.items[i].figures[TOP_COUNT];
    }
    pass->lengths_ns = calloc(total + 1, sizeof *pass->lengths_ns);
    if (!pass->ends || !pass->lengths_ns || !visit_all(pass))
        return false;
    for (size_t i = 0, first = 0; i < top->entries.count; i++) {
        int64_t *figures = top->entries.items[i].figures, *lengths_ns = pass->lengths_ns + first;
        size_t count = pass->ends[i] - first;
        first += (size_t)figures[TOP_COUNT];
        if (count == 0)
            continue;
        figures[TOP_MEDIAN] = quantile_of(lengths_ns, count, 50);
        figures[TOP_P99] = quantile_of(lengths_ns, count, 99);
    }
    return true;
}

bool top_find(const struct trace *trace, struct span span, struct top *top)
{
    *top = (struct top){.names = intern_open()};
    struct pass pass = {.trace = trace,
                        .span = span,
                        .residency = hardware_residency(trace),
                        .top = top,
                        .labels = calloc(trace_label_count(trace) + 1, sizeof(struct label_entry))};
    bool done = top->names && pass.labels && visit_all(&pass) && find_quantiles(&pass);
    free(pass.labels);
    free(pass.lengths_ns);
    free(pass.ends);
    return done;
}

void top_release(struct top *top)
{
    free(top->entries.items);
    intern_close(top->names);
    *top = (struct top){0};
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct top_entry *a = left, *b = right;
    enum top_figure figure = *(enum top_figure *)context;
    if (figure < TOP_FIGURES && a->figures[figure] != b->figures[figure])
        return a->figures[figure] > b->figures[figure] ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : (int)a->kind - (int)b->kind;
}

void top_sort(struct top *top, enum top_figure figure)
{
    if (top->entries.count > 0)
        qsort_r(top->entries.items, top->entries.count, sizeof *top->entries.items, compare_entries,
                &figure);
}
