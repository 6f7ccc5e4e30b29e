/* Each column is put to a vote. */
#include "tui/viewer/timeline/sampled_bars.h"

#include <math.h>
#include <string.h>

#include "model/base/text.h"

enum {
    CLEAR_PART = 16, /* a column is clear if all but this part of it agrees */
    /* A row may change its style this often, and once more for so many columns. */
    CALM_CHANGES = 4,
    CALM_COLUMNS = 16,
    MIXED_COLUMNS = 24,
    MIXED_POLLS = 16
};

struct vote {
    struct sighting winner; /* it has more than half of the column; or none */
    bool clear, filled;
};

void sampled_bars_cast(struct ballot *ballot, struct sighting sighting, int64_t time_ns)
{
    size_t at = 0;
    if (sighting.key == 0 || time_ns == 0)
        return;
    ballot->total_ns += time_ns;
    while (at < ballot->count && ballot->sightings[at].key != sighting.key)
        at++;
    if (at == BALLOT_SIGHTINGS)
        return;
    if (at == ballot->count) {
        ballot->sightings[ballot->count++] = sighting;
        ballot->times_ns[at] = 0;
    }
    if (ballot->sightings[at].line != sighting.line)
        ballot->sightings[at].line = 0;
    ballot->times_ns[at] += time_ns;
}

/* Returns the index of the sighting with most time. There may be none. */
static size_t hold_ballot(const struct sampled_row *row, struct span span, int64_t polls,
                          struct ballot *ballot)
{
    int64_t step_ns = span_length_ns(span) / polls;
    size_t best = 0;
    ballot->count = 0;
    ballot->total_ns = 0;
    ballot->doubted = false;
    for (int64_t i = 0; i < polls && step_ns > 0; i++)
        row->poll(row->context,
                  (struct span){span.from_ns + i * step_ns, span.from_ns + (i + 1) * step_ns},
                  ballot);
    for (size_t i = 1; i < ballot->count; i++)
        best = ballot->times_ns[i] > ballot->times_ns[best] ? i : best;
    return best;
}

/* Also paints the column as if no bar were to cover it. */
static struct vote vote_on(const struct sampled_row *row, int column)
{
    struct span span = canvas_columns(row->canvas, column, column + 1);
    int64_t width_ns = span_length_ns(span);
    struct ballot ballot;
    size_t best = hold_ballot(row, span, 1, &ballot);
    if (ballot.doubted && row->canvas->coverage[column] != COVERAGE_LOST)
        canvas_put(row->canvas, column, U'·', STYLE_RULE);
    if (ballot.count == 0 || row->canvas->coverage[column] == COVERAGE_LOST)
        return (struct vote){.filled = false};
    /* A grey space looks as a full block does, and is a third of the bytes. */
    bool grey = row->canvas->area.grid->color && ballot.total_ns >= width_ns;
    canvas_column(row->canvas, column, ballot.total_ns, grey ? ' ' : 0,
                  grey ? STYLE_MUTED : STYLE_RULE);
    if (ballot.times_ns[best] <= width_ns / 2)
        return (struct vote){.filled = true};
    return (struct vote){ballot.sightings[best],
                         ballot.times_ns[best] >= width_ns - width_ns / CLEAR_PART, true};
}

/* A bar is a run of clear columns, with the column at each side that it wins. Returns its end. */
static int bar_end(const struct vote *votes, int first, int count)
{
    int end = first + 1;
    uint64_t key = votes[first].winner.key;
    while (key && end < count && votes[end].winner.key == key && votes[end].clear)
        end++;
    bool any_clear = votes[first].clear || end > first + 1;
    return end + (any_clear && end < count && votes[end].winner.key == key);
}

static void paint_bar(const struct sampled_row *row, const struct vote *votes, int first, int end)
{
    const struct canvas *canvas = row->canvas;
    struct viewer *viewer = canvas->area.viewer;
    struct sighting shown = votes[first + (end - first) / 2].winner;
    for (int column = first; column < end; column++)
        if (votes[column].clear && votes[column].winner.line != shown.line)
            shown.line = 0;
    struct site_text name = row->name(canvas->trace, shown);
    bool muted = viewer->query[0] ? !strcasestr(name.text, viewer->query) : shown.muted;
    struct look look = {.style = muted ? STYLE_MUTED : STYLE_FILL + state_hue(viewer, name.text),
                        .cut_start = first == 0,
                        .cut_end = end == canvas->area.axis.columns};
    canvas_name(canvas, first, end, name.text, look);
    /* Half of a number would read as another number, so the name gives way, or the line does. */
    char line[16];
    const struct row_area *area = &canvas->area;
    int digits = snprintf(line, sizeof line, ":%u", shown.line);
    struct pen pen = {area->grid, area->x + first + 1, area->y,
                      area->x + end - !area->grid->color - digits};
    int least = shown.by_line ? 2 : grid_text_width(area->grid, name.text);
    if (!shown.line || pen.end - pen.x < least)
        return;
    grid_text(&pen, look.style, name.text);
    pen.end += digits;
    grid_text(&pen, look.style, line);
}

static void paint_initial(const struct sampled_row *row, struct sighting shown, int first, int end)
{
    const struct row_area *area = &row->canvas->area;
    struct site_text name = row->name(row->canvas->trace, shown);
    enum style style = STYLE_FILL + state_hue(area->viewer, name.text);
    const char *rest = name.text;
    text_decode(&rest);
    name.text[rest - name.text] = '\0';
    grid_fill(area->grid, area->x + first, area->y, area->x + end, area->grid->color ? ' ' : U'━',
              style);
    grid_text(&(struct pen){area->grid, area->x + first, area->y, area->x + end}, style, name.text);
}

/* "suppress_boxes ~70%" */
static void name_mixture(const struct sampled_row *row, int first, int end)
{
    const struct row_area *area = &row->canvas->area;
    struct span span = canvas_columns(row->canvas, first, end);
    struct ballot ballot;
    if (end - first < MIXED_COLUMNS)
        return;
    size_t best = hold_ballot(row, span, MIXED_POLLS, &ballot);
    long tenths = ballot.count
                      ? lround(10 * (double)ballot.times_ns[best] / (double)span_length_ns(span))
                      : 0;
    char share[32];
    snprintf(share, sizeof share, " ~%ld0%% ", tenths < 9 ? tenths : 9);
    struct pen pen = {area->grid, area->x + first + 1, area->y,
                      area->x + end - (int)strlen(share) - 1};
    if (tenths < 2)
        return;
    grid_format(&pen, STYLE_MUTED, " %s",
                row->name(row->canvas->trace, ballot.sightings[best]).text);
    pen.end = area->x + end;
    grid_text(&pen, STYLE_MUTED, share);
}

/* Many small patches of colour are hard to read, and each costs some 20 bytes to send. */
static void calm_bars(const struct row_area *area)
{
    int changes = 0, end = area->x + area->axis.columns;
    for (int x = area->x + 1; x < end; x++)
        changes +=
            grid_at(area->grid, x, area->y).style != grid_at(area->grid, x - 1, area->y).style;
    for (int x = area->x; changes > CALM_CHANGES + area->axis.columns / CALM_COLUMNS && x < end;
         x++)
        if (grid_at(area->grid, x, area->y).style >= STYLE_FILL)
            grid_tint(area->grid, x, area->y, x + 1, STYLE_MUTED);
}

void sampled_bars_paint(const struct sampled_row *row)
{
    struct vote votes[AXIS_MAX_COLUMNS];
    int count = row->canvas->area.axis.columns, unnamed = 0;
    for (int column = 0; column < count; column++)
        votes[column] = vote_on(row, column);
    for (int first = 0, end; first < count; first = end) {
        end = bar_end(votes, first, count);
        bool wide = end - first >= NAMED_COLUMNS,
             named = wide || (row->initials && end > first + 1);
        if (wide)
            paint_bar(row, votes, first, end);
        else if (named)
            paint_initial(row, votes[first].winner, first, end);
        if (named || !votes[first].filled) {
            name_mixture(row, unnamed, first);
            unnamed = end;
        }
    }
    name_mixture(row, unnamed, count);
    if (!row->initials)
        calm_bars(&row->canvas->area);
    const struct position *at = &row->canvas->area.viewer->at;
    if (at->selected.lane != NO_ID && tracks_same(at->track, row->canvas->track))
        canvas_highlight(row->canvas, slice_span(at->selected.slice));
}
