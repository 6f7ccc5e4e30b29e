/* Keeps the viewer in step with its trace, and puts a frame together. */
#include "tui/viewer/viewer.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/trace/coverage.h"
#include "model/trace/hardware.h"
#include "tui/viewer/actions/first_view.h"
#include "tui/viewer/actions/idle_gaps.h"
#include "tui/viewer/actions/keys.h"
#include "tui/viewer/actions/move.h"
#include "tui/viewer/actions/search.h"
#include "tui/viewer/actions/stall_trap.h"
#include "tui/viewer/actions/trigger.h"
#include "tui/viewer/chrome.h"
#include "tui/viewer/state/row_fit.h"
#include "tui/viewer/timeline/timeline.h"

/* A live screen waits this long for a late source; after that its time is drawn as unknown. */
#define MOST_LAG_NS (250 * MS_NS)
#define RENAME_NS (2 * SECOND_NS)

#define DRAWER(id, title, draw, traits) [id] = (draw),
static void (*const drawers[VIEWS])(struct viewer *viewer, struct grid *grid) = {EACH_VIEW(DRAWER)};

struct viewer *viewer_open(const struct trace *trace, const char *title, enum viewer_mode mode,
                           const struct options *options)
{
    struct viewer *viewer = malloc(sizeof *viewer);
    if (!viewer)
        return NULL;
    *viewer = (struct viewer){
        .trace = trace,
        .title = title,
        .mode = mode,
        .options = options,
        .gpu_state = gpu_state_open(),
        .projection = projection_open(trace),
        .digest = thread_digest_open(trace),
        .cache = analysis_cache_open(trace, options->models.items, options->models.count),
        .hues = intern_open(),
        .tracks = {.blamed = NO_ID, .wanted = NO_ID},
        .fit = {.least_ns = USUAL_ROLLING_NS},
        .slowdown = UNMEASURED,
        .rolling_ns = USUAL_ROLLING_NS,
        .at = {.axis = {0, 1, 1}, .selected = {.lane = NO_ID}},
        .top_figure = TOP_TOTAL,
        .top_kind = TOP_KINDS,
    };
    if (viewer->gpu_state && viewer->projection && viewer->digest && viewer->cache &&
        viewer->hues && (mode != VIEWER_LIVE || !options->when_text || stall_trap_set(viewer)))
        return viewer;
    viewer_close(viewer);
    return NULL;
}

bool viewer_close(struct viewer *viewer)
{
    if (!viewer)
        return true;
    bool released = analysis_cache_close(viewer->cache);
    search_drop(viewer);
    stall_trap_close(viewer->trap);
    gpu_state_close(viewer->gpu_state);
    projection_close(viewer->projection);
    thread_digest_close(viewer->digest);
    meter_sums_release(&viewer->sums);
    engine_rows_release(&viewer->engines);
    intern_close(viewer->hues);
    tracks_release(&viewer->tracks);
    followed_release(&viewer->followed);
    stall_log_release(&viewer->stall_log);
    free(viewer);
    return released;
}

/* Counters and turns come in batches. Those that have stopped hold nothing back. */
static int64_t hardware_arrived_ns(const struct trace *trace)
{
    int64_t edge_ns = trace->window.to_ns;
    uint32_t residency = hardware_residency(trace);
    for (uint32_t meter = 0; meter < trace->meters.count; meter++) {
        uint32_t id = trace->meters.items[meter].lane;
        int64_t to_ns = id == NO_ID ? TIME_MIN : trace->lanes.items[id].added_to_ns;
        int32_t gpu_id;
        enum counter counter;
        if (to_ns > trace->window.to_ns - 2 * MOST_LAG_NS &&
            (id == residency || hardware_is_counter(trace, meter, &gpu_id, &counter)))
            edge_ns = min_ns(edge_ns, to_ns);
    }
    return edge_ns;
}

static int64_t arrived_ns(const struct trace *trace)
{
    int64_t edge_ns = hardware_arrived_ns(trace);
    for (size_t p = 0; p < trace->processes.count; p++) {
        const struct process *process = &trace->processes.items[p];
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if (coverage_recorded(trace, (uint32_t)p, source) &&
                process->life.to_ns > process->covered[source].to_ns)
                edge_ns = min_ns(edge_ns, process->covered[source].to_ns);
    }
    return max_ns(edge_ns, trace->window.to_ns - MOST_LAG_NS);
}

static void set_extent(struct viewer *viewer, bool was_ended)
{
    const struct trace *trace = viewer->trace;
    struct span extent = trace->window;
    if (state_running(viewer) && !viewer->news.ended)
        extent.to_ns = max_ns(arrived_ns(trace), min_ns(viewer->extent.to_ns, extent.to_ns));
    else if (viewer->mode == VIEWER_LIVE && (was_ended || !viewer->news.ended))
        extent.to_ns = viewer->extent.to_ns;
    if (viewer->frozen && extent.from_ns > viewer->extent.from_ns &&
        extent.from_ns > viewer->at.axis.from_ns)
        state_say(viewer, "Memory is full, and this time has been dropped. Space runs on");
    if (viewer->mode == VIEWER_LIVE)
        extent.from_ns = max_ns(extent.from_ns, extent.to_ns - viewer->options->history_ns);
    /* A frozen view may have been trimmed away whole. */
    extent.from_ns = min_ns(extent.from_ns, extent.to_ns - 1);
    viewer->extent = extent;
}

static bool name_streams(struct viewer *viewer, bool was_loading)
{
    const struct trace *trace = viewer->trace;
    size_t working = 0;
    for (size_t s = 0; s < trace->streams.count; s++)
        working += trace->streams.items[s].lane != NO_ID &&
                   trace->lanes.items[trace->streams.items[s].lane].rows.count > 0;
    if (working == viewer->named_streams && was_loading == viewer->news.loading &&
        (!state_running(viewer) || trace->window.to_ns < viewer->named_ns + RENAME_NS))
        return true;
    viewer->named_streams = working;
    viewer->named_ns = trace->window.to_ns;
    if (!projection_update(viewer->projection))
        return false;
    for (uint32_t s = 0; s < trace->streams.count; s++)
        if (projection_of_stream(viewer->projection, s)->name[0])
            state_hue(viewer, projection_of_stream(viewer->projection, s)->name);
    return true;
}

static bool holds_work(const struct trace *trace)
{
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        if ((kinds_lane_is(lane->kind, LANE_IS_ACTIVITY) || lane->kind == LANE_STREAM) &&
            lane_count(lane) > 0)
            return true;
    }
    return false;
}

static void come_to_rest(struct viewer *viewer)
{
    struct position *at = &viewer->at;
    if (state_running(viewer)) {
        at->axis = axis_within(at->axis, viewer->extent);
        at->cursor_ns = max_ns(at->cursor_ns, at->axis.from_ns);
    }
    state_freeze(viewer);
    viewer->frozen_span = viewer->extent;
    /* A command that ended before it did anything has most likely said why. */
    if (viewer->news.output && viewer->news.output[0] && at->view == VIEW_TIMELINE &&
        !holds_work(viewer->trace))
        keys_show_view(viewer, VIEW_OUTPUT);
}

bool viewer_update(struct viewer *viewer, struct viewer_news news)
{
    struct viewer_news before = viewer->news;
    viewer->news = news;
    viewer->stale = false;
    viewer->slices = trace_slice_count(viewer->trace);
    if (!gpu_state_update(viewer->gpu_state, viewer->trace) ||
        !meter_sums_update(&viewer->sums, viewer->trace) ||
        !engine_rows_update(&viewer->engines, viewer->trace) ||
        !thread_digest_update(viewer->digest) || !name_streams(viewer, before.loading))
        return false;
    set_extent(viewer, before.ended);
    viewer->tracks.quiet_in = (struct span){0};
    state_rebuild(viewer);
    trigger_follow(viewer);
    stall_trap_poll(viewer);
    viewer->gaps.valid = false;
    if (viewer->mode == VIEWER_FILE && !news.loading)
        idle_gaps_scan(viewer);
    if (news.ended && !before.ended)
        come_to_rest(viewer);
    return !viewer->failed;
}

static void renumber_place(struct position *place, const struct renumbering *renumbering)
{
    tracks_renumber_one(&place->track, renumbering);
    place->selected.lane = forget_index(&renumbering->lanes, place->selected.lane);
}

bool viewer_can_renumber(const struct viewer *viewer)
{
    return !analysis_cache_resting(viewer->cache);
}

/* What has been worked out from the trace is worked out again. */
bool viewer_renumber(struct viewer *viewer, const struct renumbering *renumbering)
{
    const struct trace *trace = viewer->trace;
    size_t kept = 0;
    search_drop(viewer);
    tracks_renumber(&viewer->tracks, renumbering);
    followed_renumber(&viewer->followed, renumbering);
    tracks_renumber_one(&viewer->overview, renumbering);
    stall_log_renumber(&viewer->stall_log, renumbering);
    renumber_place(&viewer->at, renumbering);
    for (size_t i = 0; i < viewer->earlier_count; i++) {
        renumber_place(&viewer->earlier[i], renumbering);
        if (viewer->earlier[i].track.owner != NO_ID)
            viewer->earlier[kept++] = viewer->earlier[i];
    }
    viewer->earlier_count = kept;
    viewer->trigger.held.lane = forget_index(&renumbering->lanes, viewer->trigger.held.lane);
    if (viewer->trigger.held.lane == NO_ID) {
        viewer->trigger.mode = TRIGGER_OFF;
        viewer->trigger.automatic = false;
    }
    if (trace->streams.count < renumbering->streams.count) {
        gpu_state_close(viewer->gpu_state);
        viewer->gpu_state = gpu_state_open();
    }
    projection_close(viewer->projection);
    viewer->projection = projection_open(trace);
    thread_digest_close(viewer->digest);
    viewer->digest = thread_digest_open(trace);
    meter_sums_release(&viewer->sums);
    engine_rows_release(&viewer->engines);
    viewer->named_streams = SIZE_MAX;
    analysis_cache_close(viewer->cache);
    viewer->cache =
        analysis_cache_open(trace, viewer->options->models.items, viewer->options->models.count);
    return viewer->gpu_state && viewer->projection && viewer->digest && viewer->cache;
}

static void fit_to(struct viewer *viewer, const struct grid *grid)
{
    struct screen_layout *layout = &viewer->layout;
    struct position *at = &viewer->at;
    if (layout->columns != grid->columns || layout->rows != grid->rows) {
        *layout = (struct screen_layout){
            .columns = grid->columns, .rows = grid->rows, .gutter = timeline_gutter(grid->columns)};
        viewer->fit.done = false;
        int columns = grid->columns - layout->gutter;
        at->axis =
            axis_over(axis_span(at->axis), (int)max_ns(1, min_ns(columns, AXIS_MAX_COLUMNS)));
    }
    if (!viewer->placed && viewer->mode != VIEWER_LIVE)
        viewer->placed = first_view_place(viewer) || !viewer->news.loading;
    if (at->view == VIEW_TIMELINE) {
        struct focus focus = focus_find(viewer);
        first_view_follow(viewer, &focus);
        trigger_seek_beat(viewer, &focus);
    }
    trigger_follow(viewer);
    row_fit_time(viewer);
}

void viewer_draw(struct viewer *viewer, struct grid *grid)
{
    fit_to(viewer, grid);
    viewer->layout.ascii = grid->ascii;
    chrome_title(viewer, grid);
    drawers[viewer->at.view](viewer, grid);
    viewer->page_drawn = true;
    if (grid->rows > 1)
        chrome_last_row(viewer, grid);
}

bool viewer_waiting(const struct viewer *viewer)
{
    return analysis_cache_pending(viewer->cache);
}

bool viewer_work(struct viewer *viewer)
{
    bool working = viewer->search != NULL;
    search_go_on(viewer);
    return working;
}

static void use_mouse(struct viewer *viewer, struct key_event event)
{
    if (event.y > 0 || event.code != INPUT_CLICK) {
        move_mouse(viewer, event);
        return;
    }
    for (enum view view = 0; view_is_tab(view); view++)
        if (event.x >= viewer->layout.tab_x[view] && event.x < viewer->layout.tab_x[view + 1])
            keys_show_view(viewer, view);
}

enum viewer_request viewer_press(struct viewer *viewer, struct key_event event)
{
    if (event.code == INPUT_REDRAW)
        return REQUEST_NONE;
    bool stops = viewer->search && event.code == INPUT_ESCAPE;
    if (stops || event.code == 'q' || event.code == INPUT_INTERRUPT)
        search_drop(viewer);
    /* A key that was typed ahead is meant for what the search finds. */
    while (search_go_on(viewer))
        continue;
    viewer->request = REQUEST_NONE;
    viewer->pressed = true;
    viewer->message[0] = '\0';
    if (stops)
        return REQUEST_NONE;
    /* Several keys can come between two frames, and each needs the page as the last one left it. */
    if (viewer->at.view != VIEW_TIMELINE && !viewer->page_drawn)
        drawers[viewer->at.view](viewer, &(struct grid){.columns = viewer->layout.columns,
                                                        .ascii = viewer->layout.ascii});
    viewer->page_drawn = false;
    if (event.code >= INPUT_CLICK)
        use_mouse(viewer, event);
    else if (viewer->prompt.text)
        search_type(viewer, event);
    else
        keys_press(viewer, event);
    if (viewer->stale)
        viewer_update(viewer, viewer->news);
    row_fit_time(viewer);
    return viewer->request;
}

bool viewer_choose(struct viewer *viewer, const char *name, struct error *error)
{
    char titles[256] = "";
    for (enum view view = 0; view < VIEWS; view++) {
        if (!view_is_tab(view) && !view_has(view, VIEW_STANDS_ALONE))
            continue;
        if (strcasecmp(name, views[view].title) == 0) {
            keys_show_view(viewer, view);
            return true;
        }
        size_t used = strlen(titles);
        snprintf(titles + used, sizeof titles - used, "%s%c%s", used ? ", " : "",
                 tolower(views[view].title[0]), views[view].title + 1);
    }
    return error_set(error, "--view needs one of %s, not '%s'", titles, name);
}

struct span viewer_span_to_save(const struct viewer *viewer)
{
    return span_clip(viewer->mark.state == MARK_SET ? viewer->mark.span : viewer->extent,
                     viewer->trace->window);
}

const char *viewer_refusal(const struct viewer *viewer)
{
    return stall_trap_refusal(viewer);
}

bool viewer_frozen(const struct viewer *viewer)
{
    return viewer->frozen;
}

void viewer_say(struct viewer *viewer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    state_vsay(viewer, format, arguments);
    va_end(arguments);
}

size_t viewer_memory_bytes(const struct viewer *viewer)
{
    return state_memory_bytes(viewer);
}
