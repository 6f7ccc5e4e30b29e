/* The table, and the actions that only change a setting. Esc never quits: a slow link can split an
 * arrow key into an Esc and two letters. */
#include "tui/viewer/actions/keys.h"

#include <string.h>

#include "model/trace/coverage.h"
#include "tui/viewer/actions/follow.h"
#include "tui/viewer/actions/frame_keys.h"
#include "tui/viewer/actions/idle_gaps.h"
#include "tui/viewer/actions/move.h"
#include "tui/viewer/actions/search.h"
#include "tui/viewer/actions/stall_steps.h"
#include "tui/viewer/actions/stall_trap.h"
#include "tui/viewer/actions/trigger.h"

#define IF_TABLE(id, title, draw, traits) | ((traits)&VIEW_IS_TABLE ? 1 << (id) : 0)
#define DIGIT(id, ...) '1' + (id),
#define COMMA_TITLE(id, title, ...) ", " title

enum {
    TIMELINE = 1 << VIEW_TIMELINE,
    VERDICT = 1 << VIEW_VERDICT,
    TOP = 1 << VIEW_TOP,
    STAGES = 1 << VIEW_STAGES,
    FRAME = 1 << VIEW_FRAME,
    DETAILS = 1 << VIEW_DETAILS,
    STALLS = 1 << VIEW_STALLS,
    TABLES = 0 EACH_VIEW(IF_TABLE),
    EVERYWHERE = (1 << VIEWS) - 1,
    PAGES = EVERYWHERE & ~TIMELINE,
    MOVING = TIMELINE | SCOPE_FREEZES,
    LIVE = EVERYWHERE | SCOPE_LIVE_ONLY,
};

void keys_show_view(struct viewer *viewer, enum view view)
{
    if (view_is_tab(viewer->at.view))
        viewer->under = viewer->at.view;
    if (!view_is_tab(view))
        viewer->scrolls[view] = (struct scroll){0};
    viewer->source_site = 0;
    viewer->at.view = !view_is_tab(view) && view == viewer->at.view ? viewer->under : view;
}

static void choose_view(struct viewer *viewer, int key)
{
    keys_show_view(viewer, (enum view)key);
}

static void turn_view(struct viewer *viewer, int key)
{
    enum view view = view_is_tab(viewer->at.view) ? viewer->at.view : viewer->under;
    keys_show_view(viewer, (view + (key ? VIEW_TABS - 1 : 1)) % VIEW_TABS);
}

static void show_help(struct viewer *viewer, int key)
{
    (void)key;
    keys_show_view(viewer, VIEW_HELP);
}

static void show_output(struct viewer *viewer, int key)
{
    (void)key;
    keys_show_view(viewer, VIEW_OUTPUT);
}

static void fold(struct viewer *viewer, int key)
{
    if (key)
        tracks_fold_all(&viewer->tracks, viewer->trace);
    else if (viewer->tracks.list.count > 0)
        viewer->at.track = tracks_fold(&viewer->tracks, viewer->trace, state_track(viewer));
    state_rebuild(viewer);
    move_pick(viewer);
}

static void show_quiet(struct viewer *viewer, int key)
{
    (void)key;
    viewer->tracks.show_quiet = !viewer->tracks.show_quiet;
    state_say(viewer, "Quiet threads are %s", viewer->tracks.show_quiet ? "shown" : "hidden");
    state_rebuild(viewer);
}

static void enter(struct viewer *viewer, int key)
{
    struct placed target = viewer->scrolls[viewer->at.view].target;
    if (viewer->at.view == VIEW_TIMELINE && tracks_is_heading(viewer->at.track)) {
        fold(viewer, key);
    } else if (viewer->at.view == VIEW_TIMELINE) {
        state_freeze(viewer);
        keys_show_view(viewer, VIEW_DETAILS);
    } else if (viewer->at.view == VIEW_FRAME) {
        frame_keys_enter(viewer);
    } else if (viewer->at.view == VIEW_STALLS) {
        stall_steps_enter(viewer, viewer->scrolls[VIEW_STALLS].chosen);
    } else if (viewer->at.view == VIEW_STAGES && target.lane == NO_ID) {
        follow_path(viewer, viewer->scrolls[VIEW_STAGES].chosen);
    } else if (target.lane != NO_ID) {
        move_jump(viewer, target);
    } else if (!view_is_tab(viewer->at.view)) {
        viewer->at.view = viewer->under;
    }
}

/* Undoes one thing, the nearest first. */
static void escape(struct viewer *viewer, int key)
{
    (void)key;
    if (view_has(viewer->at.view, VIEW_IS_TABLE) && viewer->table_filter[0])
        viewer->table_filter[0] = '\0';
    else if (viewer->at.view != VIEW_TIMELINE)
        viewer->at.view = !view_is_tab(viewer->at.view) ? viewer->under : VIEW_TIMELINE;
    else if (viewer->mark.state != MARK_NONE)
        viewer->mark.state = MARK_NONE;
    else if (viewer->query[0])
        viewer->query[0] = '\0';
    else if (viewer->tracks.filter[0])
        viewer->tracks.filter[0] = '\0';
    else
        viewer->trigger.mode = TRIGGER_OFF;
    state_rebuild(viewer);
    trigger_follow(viewer);
}

static void sort_top(struct viewer *viewer, int key)
{
    if (state_top_shows_sites(viewer))
        viewer->sites_by_running = !viewer->sites_by_running;
    else
        viewer->top_figure = (viewer->top_figure + (key % 2 ? 1 : TOP_FIGURES)) % (TOP_FIGURES + 1);
    viewer->scrolls[VIEW_TOP] = (struct scroll){0};
}

static void choose_kind(struct viewer *viewer, int key)
{
    if (key == 0 && !viewer->top_sites)
        viewer->top_kind = (viewer->top_kind + 1) % (TOP_KINDS + 1);
    viewer->top_sites = key == 1 && !viewer->top_sites;
    viewer->scrolls[VIEW_TOP] = (struct scroll){0};
}

static void freeze(struct viewer *viewer, int key)
{
    (void)key;
    if (!viewer->frozen) {
        state_freeze(viewer);
    } else if (viewer->news.ended) {
        state_say(viewer, "The pipeline has ended");
    } else {
        viewer->frozen = false;
        viewer->mark.state = MARK_NONE;
        viewer->at.view =
            (DETAILS | FRAME) >> viewer->at.view & 1 ? VIEW_TIMELINE : viewer->at.view;
        viewer->stale = true;
    }
}

static void save(struct viewer *viewer, int key)
{
    (void)key;
    viewer->request = REQUEST_SAVE;
}

static void turn_counters(struct viewer *viewer, int key)
{
    (void)key;
    viewer->request = REQUEST_COUNTERS;
}

static void quit(struct viewer *viewer, int key)
{
    if (key == 0 && !view_is_tab(viewer->at.view))
        viewer->at.view = viewer->under;
    else
        viewer->request = REQUEST_QUIT;
}

const struct key_binding key_bindings[] = {
    {{'w', 's', '+', '-', '='}, move_zoom, TIMELINE, "zoom in, out"},
    {{'a', 'd'}, move_pan, MOVING, "pan left, right"},
    {{'h', 'l', INPUT_LEFT, INPUT_RIGHT}, move_cursor, MOVING, "move the cursor"},
    {{'k', 'j', INPUT_UP, INPUT_DOWN}, move_row, EVERYWHERE, "go up, down a row"},
    {{INPUT_PAGE_UP, INPUT_PAGE_DOWN}, move_rows, EVERYWHERE, "go up, down half a screen"},
    {{'g', 'G', INPUT_HOME, INPUT_END}, move_to_end, EVERYWHERE, "go to the first, last row"},
    {{',', '.'}, move_step, MOVING, "step to the previous, next slice"},
    {{'f'}, move_fit, MOVING, "fit the selection or the marked time"},
    {{'0'}, move_all, MOVING | TOP, "show all the time"},
    {{'[', ']'}, follow_launch, MOVING, "go between a launch and its work or job"},
    {{'u'}, follow_waker, MOVING, "go to the thread that woke this one"},
    {{'F'},
     frame_keys_follow,
     MOVING | TABLES | VERDICT | DETAILS | FRAME,
     "follow this frame from end to end"},
    {{',', '.'}, frame_keys_step, FRAME, "Frame: the previous, next one"},
    {{'i', 'I'}, idle_gaps_go, MOVING, "go to the next, previous idle gap"},
    {{'x', 'X'}, stall_steps_go, MOVING, "go to the next, previous stall"},
    {{'m'}, move_mark, MOVING, "measure: start, end, clear"},
    {{'t'}, trigger_turn, TIMELINE, "slowest instance; live: the trigger"},
    {{'b', INPUT_BACKSPACE}, move_back, EVERYWHERE, "go back after a jump"},
    {{'/', '\\'}, search_ask, TIMELINE | TABLES, "find a name, filter the rows"},
    {{'n', 'N'}, search_next, MOVING, "go to the next, previous match"},
    {{'z', 'Z'}, fold, TIMELINE, "fold or unfold this, all processes"},
    {{'H'}, show_quiet, TIMELINE, "show or hide quiet threads"},
    {{INPUT_ENTER}, enter, EVERYWHERE, "details; in a table, go to an instance"},
    {{EACH_TAB(DIGIT)}, choose_view, EVERYWHERE, &EACH_TAB(COMMA_TITLE)[2]},
    {{INPUT_TAB, INPUT_BACK_TAB}, turn_view, EVERYWHERE, "next, previous view"},
    {{'h', 'l', INPUT_LEFT, INPUT_RIGHT}, sort_top, TOP, "Top: sort by another column"},
    {{'c', 'C'}, choose_kind, TOP, "Top: only one kind; the sampled sites"},
    {{INPUT_ESCAPE}, escape, EVERYWHERE, "close; clear the mark, search or filter"},
    {{'?', INPUT_F1}, show_help, EVERYWHERE, "this help"},
    {{'q', INPUT_INTERRUPT}, quit, EVERYWHERE, "quit; q closes help and details first"},
    {{' '}, freeze, LIVE, "live: freeze, or run on"},
    {{'T'}, stall_trap_turn, LIVE, "live: freeze on the next stall"},
    {{'C'}, turn_counters, LIVE & ~TOP, "live: hardware counters on, off"},
    {{'S'}, save, LIVE, "live: save the last 30 s, or the mark"},
    {{'o'}, show_output, LIVE, "live: a started command's output"},
};

const size_t key_binding_count = COUNT_OF(key_bindings);

enum moment {
    ALWAYS,
    RUNNING,
    FROZEN,
    AT_REST, /* frozen, or a file */
    STARTED, /* dstop started the command */
    JUMPED,
    ON_STATE, /* a state is selected, and wakers were recorded */
    ON_SLICE, /* the chosen item of a page */
    ON_PATH,
    ON_GPU, /* at rest, with GPU work */
};

/* What the bar offers, the most wanted first. Its keys are looked up in the table above. */
static const struct {
    void (*act)(struct viewer *viewer, int key);
    size_t keys;
    unsigned views;
    enum moment moment;
    const char *label;
} offers[] = {
    {show_help, 1, EVERYWHERE & ~(1U << VIEW_HELP), ALWAYS, "Help"},
    {freeze, 1, EVERYWHERE, RUNNING, "Freeze"},
    {freeze, 1, EVERYWHERE, FROZEN, "Run"},
    {trigger_turn, 1, TIMELINE, RUNNING, "Trigger"},
    {save, 1, EVERYWHERE, ALWAYS, "Save"},
    {move_back, 1, TIMELINE, JUMPED, "Back"},
    {follow_waker, 1, TIMELINE, ON_STATE, "Waker"},
    {move_zoom, 2, TIMELINE, ALWAYS, "Zoom"},
    {show_output, 1, TIMELINE, STARTED, "Output"},
    {stall_trap_turn, 1, TIMELINE, RUNNING, "On stall"},
    {move_pan, 2, TIMELINE, AT_REST, "Pan"},
    {move_step, 2, TIMELINE, AT_REST, "Step"},
    {frame_keys_follow, 1, TIMELINE, AT_REST, "Frame"},
    {move_fit, 1, TIMELINE, AT_REST, "Fit"},
    {move_all, 1, TIMELINE, AT_REST, "All"},
    {idle_gaps_go, 1, TIMELINE, ON_GPU, "Gap"},
    {move_row, 2, PAGES, ALWAYS, "Move"},
    {enter, 1, VERDICT, ALWAYS, "Instance"},
    {enter, 1, STALLS | FRAME, ALWAYS, "Go there"},
    {frame_keys_step, 2, FRAME, ALWAYS, "Frame"},
    {frame_keys_follow, 1, STALLS | DETAILS, ALWAYS, "Frame"},
    {enter, 1, TABLES & ~STALLS, ON_SLICE, "Longest"},
    {enter, 1, STAGES, ON_PATH, "Go there"},
    {sort_top, 2, TOP, ALWAYS, "Sort"},
    {choose_kind, 1, TOP, ALWAYS, "Kind"},
    {move_all, 1, TOP, ALWAYS, "All"},
    {search_ask, 1, TIMELINE, AT_REST, "Find"},
    {search_ask, 1, TABLES, ALWAYS, "Filter"},
    {move_mark, 1, TIMELINE, AT_REST, "Measure"},
    {follow_launch, 2, TIMELINE, ON_GPU, "Launch"},
    {fold, 1, TIMELINE, ALWAYS, "Fold"},
    {turn_view, 1, EVERYWHERE, ALWAYS, "View"},
    {escape, 1, PAGES, ALWAYS, "Close"},
};

static bool applies(const struct viewer *viewer, const struct key_binding *binding)
{
    return (binding->scope >> viewer->at.view & 1) &&
           (viewer->mode == VIEWER_LIVE || !(binding->scope & SCOPE_LIVE_ONLY));
}

void keys_press(struct viewer *viewer, struct key_event event)
{
    for (size_t i = 0; i < COUNT_OF(key_bindings); i++) {
        const struct key_binding *binding = &key_bindings[i];
        for (int key = 0; key < (int)COUNT_OF(binding->codes) && binding->codes[key]; key++) {
            if (binding->codes[key] != event.code || !applies(viewer, binding))
                continue;
            if (binding->scope & SCOPE_FREEZES)
                state_freeze(viewer);
            binding->act(viewer, key);
            return;
        }
    }
}

const char *keys_text(const struct key_binding *binding, size_t most, char buffer[KEYS_TEXT_BYTES])
{
    char name[8];
    buffer[0] = '\0';
    for (size_t i = 0, used = 0; i < most && i < COUNT_OF(binding->codes) && binding->codes[i];
         i++, used = strlen(buffer))
        snprintf(buffer + used, KEYS_TEXT_BYTES - used, "%s%s", i ? " " : "",
                 key_event_name(binding->codes[i], name));
    return buffer;
}

static bool is_moment(const struct viewer *viewer, enum moment moment)
{
    uint32_t id = viewer->at.selected.lane;
    const struct lane *lane = id == NO_ID ? NULL : &viewer->trace->lanes.items[id];
    const bool moments[] = {
        [ALWAYS] = true,
        [RUNNING] = state_running(viewer),
        [FROZEN] = viewer->frozen && !viewer->news.ended,
        [AT_REST] = !state_running(viewer),
        [STARTED] = viewer->news.output != NULL,
        [JUMPED] = viewer->earlier_count > 0 && !state_running(viewer),
        [ON_STATE] = lane && lane->kind == LANE_STATE && !state_running(viewer) &&
                     coverage_recorded(viewer->trace, lane->process, SOURCE_WAKEUPS),
        [ON_SLICE] = viewer->scrolls[viewer->at.view].target.lane != NO_ID,
        [ON_PATH] = viewer->scrolls[viewer->at.view].target.lane == NO_ID &&
                    viewer->scrolls[viewer->at.view].items > 0,
        [ON_GPU] = viewer->tracks.gpu_count > 0 && !state_running(viewer),
    };
    return moments[moment];
}

void keys_draw_bar(const struct viewer *viewer, struct pen *pen)
{
    if (view_is_tab(viewer->at.view)) {
        grid_right(pen, STYLE_DIM, " Quit");
        grid_right(pen, STYLE_KEY, "q");
    }
    for (size_t i = 0; i < COUNT_OF(offers); i++) {
        const struct key_binding *binding = key_bindings;
        while (binding->act != offers[i].act)
            binding++;
        char keys[KEYS_TEXT_BYTES];
        if (!(offers[i].views >> viewer->at.view & 1) || !applies(viewer, binding) ||
            !is_moment(viewer, offers[i].moment))
            continue;
        keys_text(binding, offers[i].keys, keys);
        if (strchr(keys, ' '))
            *strchr(keys, ' ') = '/';
        if ((int)(strlen(keys) + strlen(offers[i].label)) + 3 > pen->end - pen->x)
            return;
        grid_text(pen, STYLE_KEY, keys);
        grid_format(pen, STYLE_DIM, " %s  ", offers[i].label);
    }
}
