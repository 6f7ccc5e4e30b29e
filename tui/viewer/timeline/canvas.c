/* Asks the coverage before it paints, so that what is lost or unknown keeps its mark. */
#include "tui/viewer/timeline/canvas.h"

#include <math.h>
#include <string.h>

enum {
    LEAST_KNOWN_PART = 3
};

enum coverage canvas_gpu_coverage(const struct trace *trace, struct span span)
{
    enum coverage worst = COVERAGE_KNOWN;
    for (uint32_t p = 0; p < trace->processes.count && worst != COVERAGE_LOST; p++) {
        /* Other tracers list bystanders, and do not say whether those use CUDA. */
        if (trace->origin != ORIGIN_DSTOP && !coverage_recorded(trace, p, SOURCE_KERNELS))
            continue;
        enum coverage coverage = coverage_of(trace, p, NO_ID, SOURCE_KERNELS, span);
        worst = coverage > worst ? coverage : worst;
    }
    return worst;
}

static enum coverage coverage_in(const struct canvas *canvas, struct span span)
{
    const struct trace *trace = canvas->trace;
    const struct lane *lane = canvas->lane;
    if (canvas->track.kind == TRACK_GIL)
        return coverage_of(trace, canvas->track.owner, NO_ID, SOURCE_GIL, span);
    if (!lane)
        return canvas_gpu_coverage(trace, span);
    if (lane->kind == LANE_ENGINE)
        return engine_rows_coverage(
            engine_rows_of(&canvas->area.viewer->engines, canvas->track.owner), trace, span);
    enum source source = lane_descriptors[lane->kind].source;
    uint32_t thread = lane_descriptors[lane->kind].owner == OWNER_THREAD ? lane->owner : NO_ID;
    enum coverage coverage = coverage_of(trace, lane->process, thread, source, span);
    if (source != SOURCE_RANGES || !coverage_recorded(trace, lane->process, SOURCE_ELEMENTS))
        return coverage;
    enum coverage elements = coverage_of(trace, lane->process, lane->owner, SOURCE_ELEMENTS, span);
    return elements > coverage || !coverage_recorded(trace, lane->process, source) ? elements
                                                                                   : coverage;
}

struct span canvas_columns(const struct canvas *canvas, int first, int end)
{
    return span_clip(axis_columns(canvas->area.axis, first, end), canvas->area.viewer->extent);
}

void canvas_put(const struct canvas *canvas, int column, uint32_t glyph, enum style style)
{
    grid_put(canvas->area.grid, canvas->area.x + column, canvas->area.y, glyph, style);
}

/* Halves its way to the columns in doubt, so that the usual row asks only once. */
void canvas_cover(struct canvas *canvas, int first, int end)
{
    struct span span = canvas_columns(canvas, first, end);
    /* Clipping hides the columns that lie beyond what has been recorded. */
    bool inside = span_length_ns(canvas_columns(canvas, first, first + 1)) > 0 &&
                  span_length_ns(canvas_columns(canvas, end - 1, end)) > 0;
    enum coverage coverage = inside ? coverage_in(canvas, span) : COVERAGE_UNKNOWN;
    if (coverage == COVERAGE_KNOWN) {
        canvas->known_ns += (double)span_length_ns(span);
    } else if (end - first > 1) {
        canvas_cover(canvas, first, (first + end) / 2);
        canvas_cover(canvas, (first + end) / 2, end);
    } else {
        canvas->coverage[first] = (uint8_t)coverage;
        canvas_put(canvas, first, coverage == COVERAGE_LOST ? U'╳' : U'·',
                   coverage == COVERAGE_LOST ? STYLE_BAD : STYLE_RULE);
    }
}

uint32_t canvas_block(double share)
{
    return share >= 1 ? U'█' : U'▁' + (uint32_t)fmin(6, fmax(0, share * 8 - 0.5));
}

void canvas_column(struct canvas *canvas, int column, int64_t busy_ns, uint32_t glyph,
                   enum style style)
{
    int64_t width_ns = max_ns(1, span_length_ns(canvas_columns(canvas, column, column + 1)));
    if (canvas->coverage[column] == COVERAGE_KNOWN)
        canvas->busy_ns += (double)min_ns(busy_ns, width_ns);
    if (canvas->coverage[column] == COVERAGE_LOST)
        return;
    if (canvas->turns[column] && busy_ns >= width_ns / 2)
        glyph = U'▒';
    canvas_put(canvas, column, glyph ? glyph : canvas_block((double)busy_ns / (double)width_ns),
               style);
}

void canvas_name(const struct canvas *canvas, int first, int end, const char *name,
                 struct look look)
{
    const struct row_area *area = &canvas->area;
    bool color = area->grid->color;
    enum style style = look.selected ? STYLE_SELECTED : look.style;
    for (int column = first; column < end; column++)
        canvas_put(canvas, column, canvas->turns[column] ? U'░' : ' ', style);
    if (!look.cut_start || !color)
        canvas_put(canvas, first,
                   color ? U'▏' : (uint32_t)(look.cut_start ? '<' : "[{"[look.selected]), style);
    if (!color)
        canvas_put(canvas, end - 1, (uint32_t)(look.cut_end ? '>' : "]}"[look.selected]), style);
    /* Taking turns must show even where the name would fill the bar. */
    int hatched = canvas->turns[end - 1 - !color];
    struct pen pen = {area->grid, area->x + first + 1, area->y, area->x + end - !color - hatched};
    if (strncmp(name, "cu", 2) == 0 && canvas->lane && canvas->lane->kind == LANE_CALLS &&
        (int)strlen(name) > pen.end - pen.x)
        name += strncmp(name, "cuda", 4) == 0 ? 4 : 2;
    grid_text(&pen, style, name);
    for (int column = first; column < end; column++)
        if (canvas->coverage[column] == COVERAGE_LOST && column > first)
            canvas_put(canvas, column, U'╳', STYLE_BAD);
}

double canvas_share(const struct canvas *canvas)
{
    /* The share of a sliver would be read as that of the whole row. */
    struct span whole = canvas_columns(canvas, 0, canvas->area.axis.columns);
    return canvas->known_ns * LEAST_KNOWN_PART > (double)span_length_ns(whole)
               ? canvas->busy_ns / canvas->known_ns
               : -1;
}

void canvas_highlight(const struct canvas *canvas, struct span span)
{
    const struct row_area *area = &canvas->area;
    int first = axis_column(area->axis, span.from_ns);
    int last = axis_column(area->axis, max_ns(span.from_ns, span.to_ns - 1));
    int begin = axis_boundary(area->axis, span.from_ns),
        end = axis_boundary(area->axis, span.to_ns);
    if (begin < end) {
        first = begin;
        last = end - 1;
    }
    for (int column = first < 0 ? 0 : first; column <= last && column < area->axis.columns;
         column++) {
        uint32_t glyph = grid_at(area->grid, area->x + column, area->y).character;
        /* A block in reverse would show the opposite share. */
        bool block = glyph >= U'▁' && glyph <= U'█';
        if (canvas->coverage[column] != COVERAGE_LOST)
            grid_tint(area->grid, area->x + column, area->y, area->x + column + 1,
                      block ? STYLE_KEY : STYLE_SELECTED);
    }
}
