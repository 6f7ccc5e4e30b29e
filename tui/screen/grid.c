/* Cells and text. A wide character always owns both of its cells: overwriting one blanks the other.
 */
#include "tui/screen/grid.h"

#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "model/base/array.h"
#include "model/base/text.h"

static const struct {
    uint32_t glyph;
    char twin;
} twins[] = {
    {U'▁', '_'}, {U'▂', '_'}, {U'▃', '-'}, {U'▄', '-'}, {U'▅', '='}, {U'▆', '='}, {U'▇', '='},
    {U'█', '#'}, {U'▒', '%'}, {U'░', '%'}, {U'╳', 'X'}, {U'·', '.'}, {U'│', '|'}, {U'▏', '|'},
    {U'┊', ':'}, {U'─', '-'}, {U'━', '='}, {U'┬', '+'}, {U'┴', '+'}, {U'▾', 'v'}, {U'▸', '>'},
    {U'▼', 'V'}, {U'▲', '^'}, {U'◆', '*'}, {U'›', '>'}, {U'…', '~'}, {U'µ', 'u'}, {U'°', ' '},
    {U'×', 'x'}, {U'●', '*'}, {U'←', '<'}, {U'→', '>'}, {U'↑', '^'}, {U'↓', 'v'}, {U'–', '-'},
    {U'≥', '>'}, {U'□', 'O'}, {U'▫', 'o'},
};

/* In text its twin is "->", since "61 > 88" would say something else. */
#define ARROW U'→'

static const struct grid_cell blank = {' ', STYLE_PLAIN};

bool grid_find_utf8(void)
{
    if (setlocale(LC_CTYPE, ""))
        return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    /* SSH forwards the name of a locale that this machine may not have. */
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && name[0])
            return (strcasestr(name, "UTF-8") || strcasestr(name, "utf8")) &&
                   setlocale(LC_CTYPE, "C.UTF-8");
    }
    return false;
}

bool grid_resize(struct grid *grid, int columns, int rows)
{
    size_t count = (size_t)columns * (size_t)rows;
    if (!grid->cells || columns != grid->columns || rows != grid->rows) {
        struct grid_cell *cells = realloc(grid->cells, (count + 1) * sizeof *cells);
        if (!cells)
            return false;
        grid->cells = cells;
        grid->columns = columns;
        grid->rows = rows;
    }
    for (size_t i = 0; i < count; i++)
        grid->cells[i] = blank;
    return true;
}

void grid_release(struct grid *grid)
{
    free(grid->cells);
    grid->cells = NULL;
}

static bool holds(const struct grid *grid, int x, int y)
{
    return x >= 0 && x < grid->columns && y >= 0 && y < grid->rows;
}

static uint32_t twin_of(uint32_t character)
{
    for (size_t i = 0; i < COUNT_OF(twins); i++)
        if (twins[i].glyph == character)
            return (uint32_t)twins[i].twin;
    return '?';
}

void grid_put(struct grid *grid, int x, int y, uint32_t character, enum style style)
{
    if (!holds(grid, x, y))
        return;
    struct grid_cell *cell = &grid->cells[y * grid->columns + x];
    if (cell->character == 0)
        cell[-1].character = ' ';
    if (x + 1 < grid->columns && cell[1].character == 0)
        cell[1].character = ' ';
    *cell =
        (struct grid_cell){grid->ascii && character > '~' ? twin_of(character) : character, style};
}

void grid_fill(struct grid *grid, int x, int y, int end, uint32_t character, enum style style)
{
    for (; x < end; x++)
        grid_put(grid, x, y, character, style);
}

void grid_tint(struct grid *grid, int x, int y, int end, enum style style)
{
    for (; x < end; x++)
        if (holds(grid, x, y))
            grid->cells[y * grid->columns + x].style = style;
}

struct grid_cell grid_at(const struct grid *grid, int x, int y)
{
    return holds(grid, x, y) ? grid->cells[y * grid->columns + x] : blank;
}

/* The next character to draw and its width; 0 at the end. Combining marks are passed over. */
static uint32_t next_drawn(const struct grid *grid, const char **text, int *width)
{
    for (;;) {
        uint32_t character = text_next(text);
        *width = character <= '~' ? 1
                 : grid->ascii    ? 1 + (character == ARROW)
                                  : wcwidth((wchar_t)character);
        if (*width > 0)
            return character;
        if (*width < 0) {
            *width = 1;
            return TEXT_REPLACEMENT;
        }
    }
}

int grid_text_width(const struct grid *grid, const char *text)
{
    int total = 0, width;
    while (next_drawn(grid, &text, &width))
        total += width;
    return total;
}

/* How many bytes of the text fit in `width`, broken after a word where one ends; at least one
 * character of any text. */
static size_t text_break(const struct grid *grid, const char *text, int width)
{
    const char *at = text, *space = NULL;
    for (int used = 0, step;; used += step) {
        const char *before = at;
        uint32_t character = next_drawn(grid, &at, &step);
        if (!character)
            return (size_t)(at - text);
        if (character == ' ' && before > text)
            space = before;
        if (used + step > width && before > text)
            return (size_t)((space ? space : before) - text);
    }
}

/* Writes the text up to `stop`, or to its end if that is NULL. */
static void write_text(struct pen *pen, enum style style, const char *text, const char *stop)
{
    struct grid *grid = pen->grid;
    int end = pen->end < grid->columns ? pen->end : grid->columns, first = pen->x, width;
    for (uint32_t character;
         (!stop || text < stop) && (character = next_drawn(grid, &text, &width));) {
        if (pen->x + width > end) {
            if (end > first && (character != ' ' || (!stop && text[strspn(text, " ")])))
                grid_put(grid, end - 1, pen->y, U'…', style);
            pen->x = end > pen->x ? end : pen->x;
            return;
        }
        if (width == 2 && grid->ascii) {
            grid_put(grid, pen->x++, pen->y, '-', style);
            width = 1;
        }
        if (width == 2)
            grid_put(grid, pen->x + 1, pen->y, ' ', style);
        grid_put(grid, pen->x, pen->y, character, style);
        if (width == 2 && holds(grid, pen->x, pen->y))
            grid->cells[pen->y * grid->columns + pen->x + 1].character = 0;
        pen->x += width;
    }
}

void grid_text(struct pen *pen, enum style style, const char *text)
{
    write_text(pen, style, text, NULL);
}

void grid_format(struct pen *pen, enum style style, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    grid_text(pen, style, text);
}

void grid_right(struct pen *pen, enum style style, const char *text)
{
    int x = pen->end - grid_text_width(pen->grid, text);
    struct pen right = {pen->grid, x > pen->x ? x : pen->x, pen->y, pen->end};
    pen->end = right.x;
    grid_text(&right, style, text);
}

struct pen grid_field(struct pen *pen, int width)
{
    struct pen field = *pen;
    pen->x += width > 0 ? width : 0;
    if (pen->x < field.end)
        field.end = pen->x;
    return field;
}

const char *grid_words(struct pen *pen, enum style style, const char *text)
{
    const char *rest = text + text_break(pen->grid, text, pen->end - pen->x);
    write_text(pen, style, text, rest);
    return rest + strspn(rest, " ");
}

static void print_style(enum style style, bool light, FILE *file)
{
    struct style_colors look = style_colors(style, 256, light);
    fprintf(file, "\033[0%s%s", look.bold ? ";1" : "", look.reverse ? ";7" : "");
    if (look.foreground >= 0)
        fprintf(file, ";38;5;%d", look.foreground);
    if (look.background >= 0)
        fprintf(file, ";48;5;%d", look.background);
    fputc('m', file);
}

void grid_print(const struct grid *grid, bool light, FILE *file)
{
    for (int y = 0; y < grid->rows; y++) {
        const struct grid_cell *cells = &grid->cells[y * grid->columns];
        int end = grid->columns;
        while (end > 0 && cells[end - 1].character == ' ' &&
               (!grid->color || cells[end - 1].style == STYLE_PLAIN))
            end--;
        uint32_t style = STYLE_PLAIN;
        for (int x = 0; x < end; x++) {
            char bytes[4];
            if (grid->color && cells[x].style != style)
                print_style(style = cells[x].style, light, file);
            if (cells[x].character)
                fwrite(bytes, 1, text_encode(cells[x].character, bytes), file);
        }
        fputs(style == STYLE_PLAIN ? "\n" : "\033[0m\n", file);
    }
}
