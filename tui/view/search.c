/* Names are matched once for each label, and rows are then searched in ever wider stretches from
 * the cursor, so that the cost goes with the distance to the match. */
#include "tui/view/search.h"

#include <stdlib.h>
#include <string.h>

#include "model/caption.h"
#include "model/text.h"
#include "tui/view/move.h"

enum fit {
    FIT_NONE,
    FIT_ALWAYS,
    FIT_BY_NUMBER, /* depends on the number in the slice's name */
};

struct hunt {
    const struct trace *trace;
    const char *query;
    uint8_t *fits; /* by label */
    unsigned lane_kinds;
    int direction;
    struct placed from, best;
};

static enum fit fit_of(const struct hunt *hunt, uint32_t id)
{
    const struct label *label = trace_label(hunt->trace, id);
    const char *name = trace_text(hunt->trace, label->name);
    char buffer[CAPTION_BYTES], start[PROMPT_BYTES];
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

static bool matches(const struct hunt *hunt, struct slice slice)
{
    char buffer[CAPTION_BYTES];
    if (hunt->fits[slice.label] != FIT_BY_NUMBER)
        return hunt->fits[slice.label] == FIT_ALWAYS;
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
    for (size_t n = 0; first + n < end; n++) {
        at.slice = row_slice(row, hunt->direction > 0 ? first + n : end - 1 - n);
        if (!matches(hunt, at.slice) || !precedes(hunt, hunt->from, at))
            continue;
        if (hunt->best.lane == NO_ID || precedes(hunt, at, hunt->best))
            hunt->best = at;
        return;
    }
}

static void search_from(struct hunt *hunt, struct span extent, int64_t reach_ns)
{
    int64_t near_ns = hunt->from.slice.start_ns;
    while (hunt->best.lane == NO_ID &&
           (hunt->direction > 0 ? near_ns <= extent.to_ns : near_ns >= extent.from_ns)) {
        reach_ns = min_ns(reach_ns, -TIME_MIN / 2) * 2;
        int64_t far_ns = near_ns + hunt->direction * reach_ns;
        struct span span = {max_ns(extent.from_ns, min_ns(near_ns, far_ns)),
                            min_ns(extent.to_ns, max_ns(near_ns, far_ns)) + 1};
        for (uint32_t id = 0; id < hunt->trace->lanes.count; id++) {
            const struct lane *lane = &hunt->trace->lanes.items[id];
            for (uint32_t r = 0; (hunt->lane_kinds >> lane->kind & 1) && r < lane->rows.count; r++)
                search_row(hunt, (struct placed){.lane = id, .row = r}, span);
        }
        near_ns = far_ns;
    }
}

static unsigned lanes_for(enum slice_kind kind)
{
    if (kind < SLICE_CALL)
        return 1 << LANE_RANGES | 1 << LANE_SPANS | 1 << LANE_MARKS;
    return 1U << (kind == SLICE_CALL ? LANE_CALLS : kind == SLICE_OS ? LANE_OS : LANE_STREAM);
}

void search_next(struct viewer *viewer, int key)
{
    const struct place *at = &viewer->at;
    uint32_t labels = trace_label_count(viewer->trace);
    if (!viewer->query[0]) {
        viewer_say(viewer, "Press / and type a name first");
        return;
    }
    struct hunt hunt = {.trace = viewer->trace,
                        .query = viewer->query,
                        .fits = calloc(labels + 1, 1),
                        .direction = key ? -1 : 1,
                        .from = {.slice = {.start_ns = at->cursor_ns}},
                        .best = {.lane = NO_ID}};
    for (uint32_t id = 0; hunt.fits && id < labels; id++)
        if ((hunt.fits[id] = (uint8_t)fit_of(&hunt, id)) != FIT_NONE)
            hunt.lane_kinds |= lanes_for(trace_label(hunt.trace, id)->kind);
    if (at->on_purpose && at->selected.lane != NO_ID)
        hunt.from = at->selected;
    search_from(&hunt, viewer->extent, at->axis.column_ns);
    if (hunt.best.lane == NO_ID) {
        hunt.from.slice.start_ns = key ? viewer->extent.to_ns + 1 : viewer->extent.from_ns - 1;
        search_from(&hunt, viewer->extent, at->axis.column_ns);
        viewer_say(viewer, "Went round to the %s", key ? "end" : "start");
    }
    free(hunt.fits);
    if (hunt.best.lane != NO_ID) {
        move_jump(viewer, hunt.best);
        return;
    }
    viewer_say(viewer, "Nothing is named '%s'", viewer->query);
    viewer->query[0] = '\0';
}

void search_ask(struct viewer *viewer, int key)
{
    if (viewer->at.view != VIEW_TIMELINE)
        viewer->prompt = (struct prompt){"Only names with:", viewer->table_filter};
    else if (key)
        viewer->prompt = (struct prompt){"Only rows with:", viewer->tracks.filter};
    else
        viewer->prompt = (struct prompt){"Find:", viewer->query};
    viewer->prompt.text[0] = '\0';
    state_rebuild(viewer);
}

void search_type(struct viewer *viewer, struct press press)
{
    char *text = viewer->prompt.text;
    size_t length = strlen(text);
    bool cancelled = press.code == PRESS_ESCAPE || press.code == PRESS_INTERRUPT;
    if (press.code == PRESS_BACKSPACE) {
        while (length > 0 && (text[--length] & 0xC0) == 0x80)
            continue;
    } else if (cancelled || press.code == PRESS_ERASE_LINE) {
        length = 0;
    } else if (press.code >= ' ' && press.code < PRESS_UP && length + 4 < PROMPT_BYTES) {
        length += text_encode(press.code, text + length);
    }
    text[length] = '\0';
    if (cancelled || press.code == PRESS_ENTER)
        viewer->prompt.text = NULL;
    if (text == viewer->tracks.filter)
        state_rebuild(viewer);
    if (text == viewer->query && press.code == PRESS_ENTER && length > 0)
        search_next(viewer, 0);
}
