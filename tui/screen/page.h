/* A scrolling page of text, some of whose lines begin an item that can be chosen. A page is written
 * anew for each frame; lines out of sight cost almost nothing. */
#ifndef DSTOP_TUI_SCREEN_PAGE_H
#define DSTOP_TUI_SCREEN_PAGE_H

#include "model/base/units.h"
#include "model/trace/correlation.h"
#include "tui/screen/grid.h"

/* What stays between frames. */
struct scroll {
    int top, chosen;
    bool follow;   /* bring the chosen item into sight */
    int click_row; /* choose the item on this row of the grid; 0 for none */
    int lines, items, height, chosen_line, chosen_end;
    struct placed target; /* of the chosen item; with a `row` of NO_ID it is only a lane and time */
};

struct page {
    struct grid *grid;
    int y, fixed; /* the first `fixed` lines do not scroll */
    struct scroll *scroll;
    struct pen pen;
    bool in_chosen;
};

/* Calls `write` once, or again if the page has to scroll. `y` and `height` place it on the grid. */
void page_draw(struct grid *grid, int y, int height, struct scroll *scroll,
               void (*write)(struct page *page, void *context), void *context);
/* Moves the choice, or the page where there is nothing more to choose. */
void page_move(struct scroll *scroll, int lines);

struct pen *page_line(struct page *page);
/* A line that stays at the top. These come before all others. */
struct pen *page_header(struct page *page);
bool page_in_sight(const struct page *page);
/* Starts a line that can be chosen; the item lasts until the next item or heading. */
struct pen *page_item(struct page *page, struct placed target);
void page_heading(struct page *page, const char *title);
/* Goes on from the pen, over as many lines as it takes, each indented to where it began. */
void page_wrap(struct page *page, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void page_wrap_text(struct page *page, enum style style, const char *text);
/* A line with a dim label, and the pen after it. */
struct page *page_label(struct page *page, const char *label);
/* Right-aligned in the next `width` columns. */
void page_figure(struct pen *pen, int width, enum style style, const char *text);
/* A bar of `width` columns, filled by the share. */
void page_bar(struct pen *pen, int width, enum style style, double share);

/* The nearest from `low` to `high`; `low` if there is none. */
int page_within(int value, int low, int high);
/* "58%"; never 0% for something or 100% for less than all; a dash for a negative share. */
struct units_text page_percent(double share);
/* A dash for a negative time, which is one that was not measured. */
struct units_text page_time(int64_t time_ns);
struct units_text page_count(uint64_t count);

#endif
