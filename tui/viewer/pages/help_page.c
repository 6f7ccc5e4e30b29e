/* The Help view: every key, and what the marks mean. */
#include "tui/viewer/actions/keys.h"
#include "tui/viewer/pages/pages.h"

enum {
    HELP_KEYS = 17,
    HELP_COLUMN = 58
};

static void write_legend(struct page *page)
{
    static const struct {
        enum style style;
        const char *glyphs, *meaning;
    } marks[] = {
        {STYLE_GOOD, "▁▃▅▇█", "how busy the column is, or a counter's mean; only full is solid"},
        {STYLE_BADGE_GOOD, "2", "how many streams really ran at once, on average"},
        {STYLE_WARN, "▒░", "the bars overlap, but their contexts take turns on the GPU"},
        {STYLE_PLAIN, "□▫", "a process holds the GPU for all, part of the column; it may be idle"},
        {STYLE_PLAIN, "█▂lock  ▁G",
         "a thread runs, then waits: the name or first letter of core, GIL, "
         "lock, I/O, sleep, gpu or any other wait"},
        {STYLE_DIM, "~70%", "from samples, as are the rows called sampled"},
        {STYLE_WARN, "◆", "an NVTX mark; on the GIL's row, a garbage collection"},
        {STYLE_DIM, "·····", "not recorded, or not here yet: never idle"},
        {STYLE_BAD, "╳╳╳", "records or samples were lost"},
    };
    page_heading(page, "Marks");
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        struct pen field = grid_field(page_line(page), HELP_KEYS);
        grid_text(&field, marks[i].style, marks[i].glyphs);
        page_wrap_text(page, STYLE_PLAIN, marks[i].meaning);
    }
    grid_text(&page_label(page, "mouse")->pen, STYLE_PLAIN,
              " click selects, drag marks, the wheel zooms or scrolls");
}

static void write_page(struct page *page, void *context)
{
    const struct viewer *viewer = context;
    size_t count = 0, sides = page->grid->columns >= 2 * HELP_COLUMN + 2 ? 2 : 1;
    while (count < key_binding_count &&
           (viewer->mode == VIEWER_LIVE || !(key_bindings[count].scope & SCOPE_LIVE_ONLY)))
        count++;
    size_t lines = (count + sides - 1) / sides;
    page_heading(page, "Keys");
    for (size_t line = 0; line < lines; line++) {
        struct pen *pen = page_line(page);
        for (size_t i = line; i < count; i += lines) {
            char keys[KEYS_TEXT_BYTES];
            struct pen side = grid_field(pen, sides == 2 ? HELP_COLUMN : pen->end);
            struct pen field = grid_field(&side, HELP_KEYS);
            grid_text(&field, STYLE_KEY, keys_text(&key_bindings[i], SIZE_MAX, keys));
            grid_text(&side, STYLE_PLAIN, key_bindings[i].help);
        }
    }
    write_legend(page);
}

void help_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, write_page);
}
