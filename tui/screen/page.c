/* Lays out pages. A line out of sight gets a pen on no row, so its writer need not care. */
#include "tui/screen/page.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum {
    LABEL_WIDTH = 16,
    WIDEST_TEXT = 118
};

int page_within(int value, int low, int high)
{
    return value > high && high >= low ? high : value < low || high < low ? low : value;
}

static void end_line(struct page *page)
{
    if (page->in_chosen && page->scroll->chosen_line == page->scroll->lines - 1)
        grid_tint(page->grid, 0, page->pen.y, page->grid->columns, STYLE_CHOSEN);
}

/* Returns whether the page must be written again. */
static bool settle(struct scroll *scroll, int fixed)
{
    int top = scroll->top, chosen = scroll->chosen;
    scroll->chosen = page_within(chosen, 0, scroll->items - 1);
    if (scroll->chosen != chosen)
        return true;
    if (scroll->follow && scroll->items > 0) {
        scroll->top = page_within(scroll->top, scroll->chosen_end - scroll->height, INT32_MAX);
        scroll->top = page_within(scroll->top, 0, scroll->chosen_line - fixed);
    }
    scroll->follow = false;
    scroll->top = page_within(scroll->top, 0, scroll->lines - scroll->height);
    return scroll->top != top;
}

void page_draw(struct grid *grid, int y, int height, struct scroll *scroll,
               void (*write)(struct page *page, void *context), void *context)
{
    scroll->height = height;
    for (int pass = 0; pass < 3; pass++) {
        struct page page = {grid, y, 0, scroll, {grid, 0, -1, 0}, false};
        int chosen = scroll->chosen;
        scroll->lines = scroll->items = 0;
        scroll->target.lane = NO_ID;
        for (int row = y; row < y + height; row++)
            grid_fill(grid, 0, row, grid->columns, ' ', STYLE_PLAIN);
        write(&page, context);
        end_line(&page);
        scroll->click_row = 0;
        if (scroll->chosen == chosen && !settle(scroll, page.fixed))
            break;
    }
    if (scroll->top + height < scroll->lines && height > 0)
        grid_put(grid, grid->columns - 1, y + height - 1, U'↓', STYLE_KEY);
    if (scroll->top > 0 && height > 0)
        grid_put(grid, grid->columns - 1, y, U'↑', STYLE_KEY);
}

void page_move(struct scroll *scroll, int lines)
{
    int chosen = page_within(scroll->chosen + lines, 0, scroll->items - 1);
    bool beyond = scroll->items == 0 || (lines < 0 && scroll->top > scroll->chosen_line) ||
                  (lines > 0 && scroll->top + scroll->height < scroll->chosen_end);
    if (beyond || chosen == scroll->chosen) {
        scroll->top = page_within(scroll->top + lines, 0, scroll->lines - scroll->height);
        return;
    }
    scroll->chosen = chosen;
    scroll->follow = true;
}

struct pen *page_line(struct page *page)
{
    struct scroll *scroll = page->scroll;
    end_line(page);
    int row = scroll->lines++ - scroll->top;
    bool seen = row >= page->fixed && row < scroll->height;
    page->pen = (struct pen){page->grid, 2, seen ? page->y + row : -1, page->grid->columns - 1};
    if (page->in_chosen)
        scroll->chosen_end = scroll->lines;
    return &page->pen;
}

struct pen *page_header(struct page *page)
{
    page_line(page)->y = page->fixed < page->scroll->height ? page->y + page->fixed : -1;
    page->fixed++;
    return &page->pen;
}

bool page_in_sight(const struct page *page)
{
    return page->pen.y >= 0;
}

struct pen *page_item(struct page *page, struct placed target)
{
    struct scroll *scroll = page->scroll;
    end_line(page);
    page->in_chosen = false;
    page_line(page);
    if (scroll->click_row > 0 && scroll->click_row == page->pen.y)
        scroll->chosen = scroll->items;
    page->in_chosen = scroll->items++ == scroll->chosen;
    if (page->in_chosen) {
        scroll->chosen_line = scroll->lines - 1;
        scroll->chosen_end = scroll->lines;
        scroll->target = target;
        grid_put(page->grid, 0, page->pen.y, '>', STYLE_KEY);
    }
    return &page->pen;
}

void page_heading(struct page *page, const char *title)
{
    end_line(page);
    page->in_chosen = false;
    if (page->scroll->lines > 0)
        page_line(page);
    struct pen *pen = page_line(page);
    grid_fill(page->grid, 0, pen->y, page->grid->columns, U'─', STYLE_RULE);
    pen->x = 1;
    grid_format(pen, STYLE_STRONG, " %s ", title);
}

void page_wrap_text(struct page *page, enum style style, const char *text)
{
    int indent = page->pen.x < page->grid->columns * 2 / 3 ? page->pen.x : 2;
    for (;;) {
        page->pen.end = page_within(page->pen.end, 0, indent + WIDEST_TEXT);
        text = grid_words(&page->pen, style, text);
        if (!*text)
            return;
        page_line(page)->x = indent;
    }
}

void page_wrap(struct page *page, enum style style, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    page_wrap_text(page, style, text);
}

struct page *page_label(struct page *page, const char *label)
{
    struct pen field = grid_field(page_line(page), LABEL_WIDTH);
    field.end--;
    grid_text(&field, STYLE_DIM, label);
    return page;
}

void page_figure(struct pen *pen, int width, enum style style, const char *text)
{
    struct pen field = grid_field(pen, width);
    grid_right(&field, style, text);
}

void page_bar(struct pen *pen, int width, enum style style, double share)
{
    struct pen field = grid_field(pen, width);
    int filled =
        share > 0 ? page_within((int)((share < 1 ? share : 1) * width + 0.5), 1, width) : 0;
    for (int x = field.x; x < field.end; x++)
        grid_put(pen->grid, x, pen->y, x - field.x < filled ? U'━' : U'─',
                 x - field.x < filled ? style : STYLE_RULE);
}

struct units_text page_percent(double share)
{
    struct units_text result = {"–"};
    if (share > 0 && share < 0.005)
        strcpy(result.text, "<1%");
    else if (share >= 0)
        snprintf(result.text, sizeof result.text, "%.0f%%",
                 share > 0.99 && share < 1 ? 99 : share * 100);
    return result;
}

struct units_text page_time(int64_t time_ns)
{
    return time_ns < 0 ? (struct units_text){"–"} : units_time(time_ns);
}

struct units_text page_count(uint64_t count)
{
    struct units_text result;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count), used = 0;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            result.text[used++] = ',';
        result.text[used++] = digits[i];
    }
    result.text[used] = '\0';
    return result;
}
