/* The Frame view: a summary, a waterfall of the steps, and under it what is known of the chosen
 * one.
 */
#include <stdio.h>
#include <string.h>

#include "model/analysis/journey/time_parts.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"
#include "tui/report/wording.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/state/whole_wait.h"

enum {
    FOOT_ROWS = 3,
    LEAST_ROWS_FOR_FOOT = 16,
    LEAST_NAME = 12,
    MOST_NAME = 40,
    LEAST_PLACE = 4,
    TIME_WIDTH = 8,
    SITE_COLUMNS = 110, /* from this width on, each step has its line */
    SITE_WIDTH = 20,
};

static const char *const part_words[TIME_PARTS] = {
    [PART_WORKING] = "working",
    [PART_GPU] = "on the GPU",
    [PART_GPU_WAIT] = "waiting for the GPU",
    [PART_CORE] = "waiting for a core",
    [PART_CLOCK] = "waiting for the clock",
    [PART_BLOCKED] = "blocked in elements",
    [PART_GIL] = "waiting for the GIL",
    [PART_LOCK] = "waiting on a lock",
    [PART_ASLEEP] = "asleep or in I/O",
    [PART_OFF_CPU] = "off the CPU",
    [PART_HOST] = "on the host, in no recorded state",
    [PART_QUEUE] = "in queues",
    [PART_HELD] = "held in elements",
    [PART_GPU_QUEUE] = "queued on the GPU",
    [PART_UNKNOWN] = "unknown",
};

static const struct {
    const char *before; /* its name */
    bool on_thread;     /* the thread's states are the step's */
    bool waits;
} step_looks[STEP_KINDS] = {
    [STEP_ELEMENT] = {"", true, false},        [STEP_PROBE] = {"probe ", true, false},
    [STEP_QUEUE] = {"wait in ", false, true},  [STEP_HELD] = {"held in ", false, true},
    [STEP_RANGE] = {"", true, false},          [STEP_LAUNCH] = {"", true, false},
    [STEP_GPU_QUEUE] = {"", false, true},      [STEP_GPU_WORK] = {"", false, false},
    [STEP_GPU_WAIT] = {"wait: ", false, true},
};

/* "39.9 ms asleep or in I/O + 301 µs working", the largest first. */
static void append_parts(struct wording *words, const int64_t parts_ns[TIME_PARTS])
{
    bool told[TIME_PARTS] = {0};
    for (size_t n = 0; n < TIME_PARTS; n++) {
        enum time_part most = TIME_PARTS;
        for (enum time_part part = 0; part < TIME_PARTS; part++)
            if (!told[part] && parts_ns[part] > (most == TIME_PARTS ? 0 : parts_ns[most]))
                most = part;
        if (most == TIME_PARTS)
            return;
        told[most] = true;
        wording_append(words, "%s%s %s", n ? " + " : "", units_time(parts_ns[most]).text,
                       part_words[most]);
    }
}

static void write_fixed(struct page *page, enum style style, const char *text)
{
    while (*text)
        text = grid_words(page_header(page), style, text);
}

static void write_ending(struct pen *pen, const struct journey *journey)
{
    if (journey->ending == JOURNEY_DELIVERED)
        grid_text(pen, STYLE_GOOD, "delivered");
    else if (journey->ending == JOURNEY_DROPPED)
        grid_format(pen, STYLE_BAD, "dropped at %s", journey->last);
    else if (journey->ending == JOURNEY_UNMATCHED)
        grid_format(pen, STYLE_WARN, "cannot be matched past %s", journey->last);
    else if (journey->ending == JOURNEY_CUT)
        grid_format(pen, STYLE_WARN, "cut off%s%s", journey->last[0] ? ", last seen in " : "",
                    journey->last);
    else
        grid_text(pen, STYLE_PLAIN, "done; not followed further");
}

static void write_summary(struct page *page, const struct viewer *viewer)
{
    const struct journey *journey = &viewer->followed.journey;
    char buffer[CAPTION_BYTES];
    struct wording words = {""};
    struct pen *pen = page_header(page);
    grid_text(pen, STYLE_DIM, "Following ");
    struct pen title = {pen->grid, pen->x, pen->y, pen->x + (pen->end - pen->x) * 2 / 5};
    grid_text(&title, STYLE_STRONG, journey->title);
    pen->x = title.x;
    grid_format(pen, STYLE_PLAIN, " at %s: ",
                units_seconds(journey->span.from_ns - viewer->trace->zero_ns, MS_NS).text);
    write_ending(pen, journey);
    const char *process = caption_process(viewer->trace, journey->process, buffer);
    if (grid_text_width(pen->grid, process) + 2 <= pen->end - pen->x)
        grid_right(pen, STYLE_DIM, process);
    wording_append(&words, "%s%s", units_time(span_length_ns(journey->span)).text,
                   span_length_ns(journey->span) > 0 ? " = " : "");
    append_parts(&words, journey->parts_ns);
    write_fixed(page, STYLE_STRONG, words.text);
    words.text[0] = '\0';
    int64_t beside_ns = journey->gpu_ns - journey->parts_ns[PART_GPU];
    if (beside_ns > 0)
        wording_append(&words, "Another %s on the GPU ran while a thread was working. ",
                       units_time(beside_ns).text);
    wording_append(&words, "%s", journey->remark);
    write_fixed(page, STYLE_DIM, words.text);
}

struct waterfall {
    struct pen name, place, start, length, bar, site;
};

struct waterfall_widths {
    int name, place, site;
};

static const char *place_of(const struct trace *trace, const struct journey_step *step, bool whole,
                            char buffer[CAPTION_BYTES])
{
    if (step->stream != NO_ID)
        return caption_stream(trace, step->stream, buffer);
    if (step->thread == NO_ID || step->kind == STEP_QUEUE || step->kind == STEP_HELD)
        return "";
    const char *name = states_thread_name(trace, step->thread);
    return whole || !name[0] ? whole_wait_party(trace, step->thread, buffer) : name;
}

/* The bars get what the text does not need. */
static struct waterfall_widths measure(const struct viewer *viewer, const struct grid *grid)
{
    const struct journey *journey = &viewer->followed.journey;
    struct waterfall_widths widths = {LEAST_NAME, LEAST_PLACE, 0};
    char buffer[CAPTION_BYTES];
    for (size_t i = 0; i < journey->steps.count; i++) {
        const struct journey_step *step = &journey->steps.items[i];
        int name = (int)(step->depth + strlen(step_looks[step->kind].before)) +
                   grid_text_width(grid, step->name) + 2;
        int place = grid_text_width(grid, place_of(viewer->trace, step, false, buffer)) + 1;
        widths.name =
            page_within(name, widths.name, page_within(grid->columns / 3, LEAST_NAME, MOST_NAME));
        widths.place = page_within(place, widths.place,
                                   page_within(grid->columns / 5, LEAST_PLACE, MOST_NAME));
        widths.site = step->site && grid->columns >= SITE_COLUMNS ? SITE_WIDTH : widths.site;
    }
    return widths;
}

static struct waterfall divide(struct pen *pen, struct waterfall_widths widths)
{
    struct waterfall row;
    row.name = grid_field(pen, widths.name);
    row.place = grid_field(pen, widths.place);
    row.name.end--;
    row.start = grid_field(pen, TIME_WIDTH);
    row.length = grid_field(pen, TIME_WIDTH + 1);
    grid_field(pen, 1);
    row.bar = grid_field(pen, page_within(pen->end - pen->x - widths.site, 0, AXIS_MAX_COLUMNS));
    grid_field(pen, 1);
    row.site = *pen;
    return row;
}

static void write_titles(struct pen *pen, struct waterfall_widths widths,
                         const struct journey *journey)
{
    struct waterfall row = divide(pen, widths);
    grid_text(&row.name, STYLE_DIM, "step");
    grid_text(&row.place, STYLE_DIM, "on");
    grid_right(&row.start, STYLE_DIM, "start");
    grid_right(&row.length, STYLE_DIM, "length");
    grid_fill(pen->grid, row.bar.x, row.bar.y, row.bar.end, U'─', STYLE_RULE);
    grid_text(&row.bar, STYLE_DIM, "0");
    grid_right(&row.bar, STYLE_DIM, units_time(span_length_ns(journey->span)).text);
}

static bool waits_in(const struct trace *trace, const struct journey_step *step, struct span span)
{
    int64_t parts_ns[TIME_PARTS];
    if (!step_looks[step->kind].on_thread || step->thread == NO_ID)
        return step_looks[step->kind].waits;
    time_parts_of_thread(trace, step->thread, span, parts_ns);
    return (parts_ns[PART_WORKING] + parts_ns[PART_HOST]) * 2 < span_length_ns(span);
}

/* Waiting is low and dim, and a step under half a column is a thin line. */
static void draw_bar(struct pen bar, const struct viewer *viewer, const struct journey_step *step)
{
    if (bar.end <= bar.x)
        return;
    struct axis axis = axis_over(viewer->followed.journey.span, bar.end - bar.x);
    int first = axis_boundary(axis, step->span.from_ns),
        end = axis_boundary(axis, step->span.to_ns);
    enum style style = step->kind == STEP_GPU_WORK ? STYLE_GOOD : STYLE_KEY;
    if (span_length_ns(step->span) * 2 < axis.column_ns || first == end) {
        int column = page_within(axis_column(axis, step->span.from_ns), 0, axis.columns - 1);
        grid_put(bar.grid, bar.x + column, bar.y, U'▏',
                 step_looks[step->kind].waits ? STYLE_DIM : style);
        return;
    }
    /* The GPU's folded work has gaps, which its bar does not place. */
    bool gaps = step->kind == STEP_GPU_WORK && step->busy_ns * 10 < span_length_ns(step->span) * 9;
    for (int column = first; column < end; column++) {
        bool waits = waits_in(viewer->trace, step,
                              span_clip(axis_columns(axis, column, column + 1), step->span));
        grid_put(bar.grid, bar.x + column, bar.y,
                 waits  ? U'▂'
                 : gaps ? U'▅'
                        : U'█',
                 waits ? STYLE_DIM : style);
    }
}

static void write_step(struct pen *pen, struct waterfall_widths widths, const struct viewer *viewer,
                       const struct journey_step *step)
{
    const struct trace *trace = viewer->trace;
    int64_t start_ns = step->span.from_ns - viewer->followed.journey.span.from_ns;
    enum style style = step_looks[step->kind].waits ? STYLE_DIM : STYLE_PLAIN;
    struct waterfall row = divide(pen, widths);
    char buffer[CAPTION_BYTES];
    grid_field(&row.name, page_within((int)step->depth, 0, (row.name.end - row.name.x) / 3));
    grid_format(&row.name, style, "%s%s", step_looks[step->kind].before, step->name);
    grid_text(&row.place, STYLE_DIM, place_of(trace, step, false, buffer));
    grid_right(&row.start, STYLE_DIM, start_ns > 0 ? units_time(start_ns).text : "0");
    if (span_length_ns(step->span) > 0)
        grid_right(&row.length, style, units_time(span_length_ns(step->span)).text);
    draw_bar(row.bar, viewer, step);
    if (step->site)
        grid_text(&row.site, STYLE_DIM, sites_place(trace, step->site).text);
}

static void write_page(struct page *page, void *context)
{
    const struct viewer *viewer = context;
    const struct journey *journey = &viewer->followed.journey;
    if (journey->ending == JOURNEY_NONE) {
        grid_text(page_line(page), STYLE_DIM, "That frame has left the history.");
        return;
    }
    write_summary(page, viewer);
    struct waterfall_widths widths = measure(viewer, page->grid);
    write_titles(page_header(page), widths, journey);
    for (size_t i = 0; i < journey->steps.count; i++) {
        struct pen *pen = page_item(page, journey->steps.items[i].at);
        if (page_in_sight(page))
            write_step(pen, widths, viewer, &journey->steps.items[i]);
    }
}

static struct wording describe(const struct trace *trace, const struct journey_step *step)
{
    struct wording words = {""};
    int64_t parts_ns[TIME_PARTS];
    char buffer[CAPTION_BYTES];
    if (span_length_ns(step->span) == 0) {
        wording_append(&words, "The frame's time counts from here.");
    } else if (step_looks[step->kind].on_thread && step->thread != NO_ID) {
        time_parts_of_thread(trace, step->thread, step->span, parts_ns);
        append_parts(&words, parts_ns);
    } else if (step->count > 1) {
        wording_append(&words, "They run for %s; the longest is %.60s, with %s",
                       units_time(step->busy_ns).text, caption_slice(trace, step->at.slice, buffer),
                       units_time(step->at.slice.end_ns - step->at.slice.start_ns).text);
    } else if ((step->kind == STEP_QUEUE || step->kind == STEP_HELD) && step->thread != NO_ID) {
        wording_append(&words, "Until %s took it on",
                       whole_wait_party(trace, step->thread, buffer));
    } else {
        wording_append(&words, "%s", units_time(span_length_ns(step->span)).text);
    }
    return words;
}

static void draw_foot(struct viewer *viewer, struct grid *grid, int y,
                      const struct journey_step *step)
{
    const struct trace *trace = viewer->trace;
    struct pen pen = {grid, 1, y, grid->columns - 1};
    char buffer[CAPTION_BYTES];
    const char *place = place_of(trace, step, true, buffer);
    grid_fill(grid, 0, y, grid->columns, U'─', STYLE_RULE);
    grid_format(&pen, STYLE_STRONG, " %s%s%s%s at %s ", step_looks[step->kind].before, step->name,
                place[0] ? ", on " : "", place,
                units_seconds(step->span.from_ns - trace->zero_ns, US_NS).text);
    pen = (struct pen){grid, 2, y + 1, grid->columns - 1};
    grid_text(&pen, STYLE_PLAIN, describe(trace, step).text);
    if (!step->site)
        return;
    pen = (struct pen){grid, 2, y + 2, grid->columns - 1};
    grid_format(&pen, STYLE_PLAIN, "%s  ", sites_describe(trace, step->site).text);
    grid_text(&pen, STYLE_KEY,
              state_source(viewer, viewer->followed.journey.process, step->site)->text);
}

void frame_page_draw(struct viewer *viewer, struct grid *grid)
{
    const struct journey *journey = &viewer->followed.journey;
    struct scroll *scroll = &viewer->scrolls[VIEW_FRAME];
    int foot = viewer->layout.rows >= LEAST_ROWS_FOR_FOOT ? FOOT_ROWS : 0;
    int height = page_within(viewer->layout.rows - 2 - foot, 0, INT32_MAX);
    page_draw(grid, 1, height, scroll, write_page, viewer);
    if (foot > 0 && (size_t)scroll->chosen < journey->steps.count)
        draw_foot(viewer, grid, 1 + height, &journey->steps.items[scroll->chosen]);
}
