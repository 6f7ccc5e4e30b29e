/* The figures are exact at any zoom. Only the name of a wait hides any, and it goes where the
 * thread ran least. */
#include "tui/viewer/timeline/draw_states.h"

#include <ctype.h>
#include <string.h>

enum {
    SLIGHT_PART = 8, /* a column that ran for less than this part of it counts as waiting */
    MIXED_COLUMNS = 12,
    CALM_COLUMNS = 8, /* the least, on average, between two changes of style */
};

/* In rising order of what a name would hide. */
enum column_use {
    USE_NONE,
    USE_SLIGHT,
    USE_MORE,
};

struct state_column {
    uint8_t wait; /* the main one, or RUN_STATES */
    uint8_t use;
    float running;
};

const char *draw_states_word(enum run_state state)
{
    static const char *const words[RUN_STATES] = {
        [STATE_RUNNING] = "running", [STATE_CORE] = "core", [STATE_GIL] = "GIL",
        [STATE_LOCK] = "lock",       [STATE_IO] = "I/O",    [STATE_SLEEP] = "sleep",
        [STATE_GPU] = "gpu",         [STATE_OTHER] = "wait"};
    return words[state];
}

static struct state_column paint_share(struct canvas *canvas, int column)
{
    struct span span = canvas_columns(canvas, column, column + 1);
    struct state_column result = {RUN_STATES, USE_MORE, 0};
    int64_t width_ns = span_length_ns(span);
    if (width_ns == 0 || canvas->coverage[column] == COVERAGE_LOST)
        return result;
    struct state_times times =
        thread_digest_states(canvas->area.viewer->digest, canvas->lane->owner, span);
    int64_t known_ns = state_sums_total_ns(&times), running_ns = times.ns[STATE_RUNNING];
    canvas->known_ns += (double)known_ns;
    canvas->busy_ns += (double)running_ns;
    result.running = (float)running_ns / (float)width_ns;
    /* A low block would say that the rest was a wait. */
    if (known_ns < width_ns - known_ns) {
        canvas_put(canvas, column, U'·', STYLE_RULE);
        return result;
    }
    result.wait = (uint8_t)state_sums_main(&times, STATE_CORE);
    result.use = running_ns == 0                       ? USE_NONE
                 : running_ns < width_ns / SLIGHT_PART ? USE_SLIGHT
                                                       : USE_MORE;
    canvas_put(canvas, column,
               running_ns > 0 ? canvas_block((double)running_ns / (double)width_ns) : ' ',
               result.use == USE_SLIGHT ? STYLE_DIM : STYLE_PLAIN);
    return result;
}

struct name_place {
    int first, length;
};

/* The first of the longest runs, up to `most` columns, that are used no more than that. */
static struct name_place free_place(const struct state_column *columns, int first, int end,
                                    int most, enum column_use use)
{
    struct name_place best = {first, 0};
    for (int column = first, length = 0; column < end && best.length < most; column++) {
        length = columns[column].use <= use ? length + 1 : 0;
        if (length > best.length)
            best = (struct name_place){column + 1 - length, length};
    }
    return best;
}

static struct name_place least_running_place(const struct state_column *columns, int first, int end,
                                             int length)
{
    struct name_place best = {first, length};
    float least = (float)length;
    for (int start = first; start + length <= end; start++) {
        float sum = 0;
        for (int column = start; column < start + length; column++)
            sum += columns[column].running;
        /* Only a clear gain moves it, or it would hop about on a live screen. */
        if (sum < least * 0.75F || start == first) {
            least = sum;
            best.first = start;
        }
    }
    return best;
}

static void write_word(const struct canvas *canvas, struct name_place place, const char *word)
{
    for (int i = 0; i < place.length; i++)
        canvas_put(canvas, place.first + i, (uint32_t)word[i], STYLE_DIM);
}

/* Writes the whole name, or else its first letter where that hides nothing. False for neither. */
static bool name_stretch(const struct canvas *canvas, const struct state_column *columns, int first,
                         int end, enum run_state wait)
{
    const char *word = draw_states_word(wait);
    int length = (int)strlen(word);
    /* Two names must not run into each other. */
    int room = end - (end < canvas->area.axis.columns && columns[end].wait != RUN_STATES &&
                      columns[end].use != USE_MORE);
    const struct row_area *area = &canvas->area;
    uint32_t before = first > 0 ? grid_at(area->grid, area->x + first - 1, area->y).character : ' ';
    int start = first + (before <= 'z' && isalpha((int)before));
    struct name_place place = free_place(columns, start, room, length, USE_NONE);
    if (place.length < length)
        place = free_place(columns, start, room, length, USE_SLIGHT);
    if (place.length < length)
        place = end - first >= 3 * length ? least_running_place(columns, start, room, length)
                                          : free_place(columns, first, end, 1, USE_NONE);
    write_word(canvas, place, word);
    /* After each run that leaves room, it is said again. */
    for (struct name_place again = place; again.length == length;) {
        int next = again.first + length;
        while (next < room && columns[next].use == USE_NONE)
            next++;
        again = free_place(columns, next, room, length + 1, USE_NONE);
        again.length--;
        if (again.length == length)
            write_word(canvas, again, word);
    }
    return place.length > 0;
}

/* Where the main wait changes from column to column, that of all of them together is named. */
static void name_mixture(const struct canvas *canvas, const struct state_column *columns, int first,
                         int end)
{
    if (end - first < MIXED_COLUMNS)
        return;
    struct state_times times = thread_digest_states(
        canvas->area.viewer->digest, canvas->lane->owner, canvas_columns(canvas, first, end));
    const char *word = draw_states_word(state_sums_main(&times, STATE_CORE));
    write_word(canvas, least_running_place(columns, first + 1, end - 1, (int)strlen(word)), word);
}

static void name_waits(const struct canvas *canvas, const struct state_column *columns)
{
    int count = canvas->area.axis.columns, unnamed = 0;
    for (int first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && columns[end].wait == columns[first].wait;)
            end++;
        if (columns[first].wait == RUN_STATES ||
            name_stretch(canvas, columns, first, end, columns[first].wait)) {
            name_mixture(canvas, columns, unnamed, first);
            unnamed = end;
        }
    }
    name_mixture(canvas, columns, unnamed, count);
}

/* Each change of style costs a dozen bytes to send. A thread that mostly waits stays dim. */
static void calm_styles(const struct row_area *area, enum style calm)
{
    int changes = 0, end = area->x + area->axis.columns;
    uint32_t last = STYLE_DIM;
    for (int x = area->x; x < end; x++) {
        struct grid_cell cell = grid_at(area->grid, x, area->y);
        if (cell.character == ' ')
            grid_tint(area->grid, x, area->y, x + 1, last == STYLE_DIM ? STYLE_DIM : STYLE_PLAIN);
        changes += cell.character != ' ' && cell.style != last;
        last = cell.character == ' ' ? last : cell.style;
    }
    for (int x = area->x; changes * CALM_COLUMNS > area->axis.columns && x < end; x++)
        if (grid_at(area->grid, x, area->y).style <= STYLE_DIM)
            grid_tint(area->grid, x, area->y, x + 1, calm);
}

struct units_text draw_states(struct canvas *canvas)
{
    struct state_column columns[AXIS_MAX_COLUMNS];
    const struct viewer *viewer = canvas->area.viewer;
    int count = canvas->area.axis.columns;
    canvas->known_ns = 0;
    for (int column = 0; column < count; column++)
        columns[column] = paint_share(canvas, column);
    if (canvas->area.overview)
        return (struct units_text){""};
    name_waits(canvas, columns);
    calm_styles(&canvas->area,
                canvas->busy_ns * SLIGHT_PART < canvas->known_ns ? STYLE_DIM : STYLE_PLAIN);
    struct slice selected = viewer->at.selected.slice;
    if (viewer->at.selected.lane == canvas->track.owner)
        canvas_highlight(canvas, slice_span(selected));
    struct units_text share = page_percent(canvas_share(canvas)), figure;
    const struct row *row = trace_thread_row(canvas->trace, canvas->lane->owner, LANE_STATE);
    bool sampled =
        row && (trace_label(canvas->trace, row_slice(row, row_count(row) / 2).label)->flags &
                LABEL_SAMPLED);
    snprintf(figure.text, sizeof figure.text, "%s%.8s",
             sampled && canvas_share(canvas) >= 0 ? "~" : "", share.text);
    return figure;
}
