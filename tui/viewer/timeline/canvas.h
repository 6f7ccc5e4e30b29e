/* The time area of one row while it is painted, and the strokes that every kind of row uses. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_CANVAS_H
#define DSTOP_TUI_VIEWER_TIMELINE_CANVAS_H

#include "model/trace/coverage.h"
#include "tui/viewer/state/state.h"

enum {
    NAMED_COLUMNS = 5
};

struct row_area {
    struct viewer *viewer;
    struct grid *grid;
    int x, y;
    struct axis axis;
    bool overview; /* so a state row has neither names nor a selection */
};

struct canvas {
    struct row_area area;
    const struct trace *trace;
    struct track track;
    const struct lane *lane; /* NULL for a GPU or a process */
    enum style style;
    uint8_t coverage[AXIS_MAX_COLUMNS];
    bool turns[AXIS_MAX_COLUMNS]; /* this stream's GPU was switching between contexts */
    double busy_ns, known_ns;
};

struct look {
    enum style style;
    bool selected, cut_start, cut_end;
};

/* The worst over all processes that may use the GPU. */
enum coverage canvas_gpu_coverage(const struct trace *trace, struct span span);
/* Their time, within the viewer's extent. */
struct span canvas_columns(const struct canvas *canvas, int first, int end);
void canvas_put(const struct canvas *canvas, int column, uint32_t glyph, enum style style);
/* Marks the columns that are lost or unknown. It comes before the strokes below. */
void canvas_cover(struct canvas *canvas, int first, int end);
/* For a column that holds something, however little. */
uint32_t canvas_block(double share);
/* Counts the busy time, and paints the glyph or, for 0, the block of that share. */
void canvas_column(struct canvas *canvas, int column, int64_t busy_ns, uint32_t glyph,
                   enum style style);
/* A bar that carries its name. */
void canvas_name(const struct canvas *canvas, int first, int end, const char *name,
                 struct look look);
/* The busy share of the known time; negative where too little is known. */
double canvas_share(const struct canvas *canvas);
/* Shows the selection on a row that has no bar for it. */
void canvas_highlight(const struct canvas *canvas, struct span span);

#endif
