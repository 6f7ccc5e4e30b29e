/* A screen as plain cells. Everything is drawn here first; the terminal, `show` and the tests only
 * read it. Text is sanitised on its way in, and drawing outside the grid does nothing. */
#ifndef DSTOP_TUI_SCREEN_GRID_H
#define DSTOP_TUI_SCREEN_GRID_H

#include <stdint.h>
#include <stdio.h>

#include "tui/screen/style.h"

struct grid_cell {
    uint32_t character; /* 0 in the right half of a wide one */
    uint32_t style;
};

struct grid {
    int columns, rows;
    bool ascii; /* every glyph becomes its ASCII twin */
    bool color; /* without it, a named slice needs brackets */
    struct grid_cell *cells;
};

/* Writes along a row, from x up to `end`. */
struct pen {
    struct grid *grid;
    int x, y, end;
};

/* Sets the locale's character type. False when the terminal cannot be sent UTF-8. */
bool grid_find_utf8(void);
/* Also clears it. False when memory runs out. */
bool grid_resize(struct grid *grid, int columns, int rows);
void grid_release(struct grid *grid);
/* The character must be one column wide. */
void grid_put(struct grid *grid, int x, int y, uint32_t character, enum style style);
void grid_fill(struct grid *grid, int x, int y, int end, uint32_t character, enum style style);
void grid_tint(struct grid *grid, int x, int y, int end, enum style style);
struct grid_cell grid_at(const struct grid *grid, int x, int y);
int grid_text_width(const struct grid *grid, const char *text);
/* As lines of text, with colour codes if the grid has colour. */
void grid_print(const struct grid *grid, bool light, FILE *file);

/* Text that does not fit ends in an ellipsis. */
void grid_text(struct pen *pen, enum style style, const char *text);
void grid_format(struct pen *pen, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Writes against the pen's end, and moves the end to before it. */
void grid_right(struct pen *pen, enum style style, const char *text);
/* Takes the next `width` columns from the pen as a pen of their own. */
struct pen grid_field(struct pen *pen, int width);
/* Writes as many words as fit, and returns the rest. */
const char *grid_words(struct pen *pen, enum style style, const char *text);

#endif
