/* The one table of views. Tabs, their keys, help and --view come from it. */
#ifndef DSTOP_TUI_VIEWER_STATE_VIEWS_H
#define DSTOP_TUI_VIEWER_STATE_VIEWS_H

#include "tui/screen/grid.h"

enum view_trait {
    VIEW_SHOWS_COST = 1,   /* it works out the verdict, so the title can give the cost of tracing */
    VIEW_IS_TABLE = 2,     /* its rows can be filtered by name, and Enter goes to an instance */
    VIEW_STANDS_ALONE = 4, /* an overlay that needs no selection or command: --view takes it */
};

/* A row is the view's id, its title, the function that draws it, and its traits. Tabs get the keys
 * from 1 on, in this order. */
/* clang-format off */
#define EACH_TAB(ROW)                                                  \
    ROW(VIEW_TIMELINE, "Timeline", timeline_draw, VIEW_SHOWS_COST)     \
    ROW(VIEW_VERDICT, "Verdict", verdict_page_draw, VIEW_SHOWS_COST)   \
    ROW(VIEW_STAGES, "Stages", stages_page_draw, VIEW_IS_TABLE)        \
    ROW(VIEW_TOP, "Top", top_page_draw, VIEW_IS_TABLE)                 \
    ROW(VIEW_INFO, "Info", info_page_draw, 0)                          \
    ROW(VIEW_STALLS, "Stalls", stalls_page_draw, VIEW_IS_TABLE)

/* An overlay covers a tab, and returns to it. */
#define EACH_OVERLAY(ROW)                                              \
    ROW(VIEW_HELP, "Help", help_page_draw, VIEW_STANDS_ALONE)          \
    ROW(VIEW_DETAILS, "Details", details_page_draw, 0)                 \
    ROW(VIEW_FRAME, "Frame", frame_page_draw, 0)                       \
    ROW(VIEW_OUTPUT, "Output", output_page_draw, 0)
/* clang-format on */

#define EACH_VIEW(ROW) EACH_TAB(ROW) EACH_OVERLAY(ROW)

#define VIEW_ID(id, ...) id,
#define VIEW_PLACE(id, ...) id##_TAB,
enum view {
    EACH_VIEW(VIEW_ID) VIEWS
};
enum {
    EACH_TAB(VIEW_PLACE) VIEW_TABS
};

struct view_descriptor {
    const char *title;
    unsigned traits; /* enum view_trait */
};

extern const struct view_descriptor views[VIEWS];

/* Each draws between the title and the last row. */
struct viewer;
#define VIEW_PROTOTYPE(id, title, draw, traits) void draw(struct viewer *viewer, struct grid *grid);
EACH_VIEW(VIEW_PROTOTYPE)

static inline bool view_is_tab(enum view view)
{
    return (int)view < (int)VIEW_TABS;
}

static inline bool view_has(enum view view, enum view_trait trait)
{
    return views[view].traits & trait;
}

#endif
