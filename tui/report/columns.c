/* Two spaces stand before the name and between columns. */
#include "tui/report/columns.h"

#include <stdio.h>

#include "tui/report/prose.h"

enum {
    GAP = 2,
    LEAST_NAME = 18
};

void columns_widen_name(struct columns *columns, const char *name)
{
    if (prose_width(name) > columns->name_width)
        columns->name_width = prose_width(name);
}

void columns_widen(struct columns *columns, size_t column, const char *text)
{
    if (prose_width(text) > columns->widths[column])
        columns->widths[column] = prose_width(text);
}

static int room_for_names(const struct columns *columns)
{
    int room = prose_line_columns() - GAP;
    for (size_t column = 0; column < COLUMNS_MOST; column++)
        room -= columns->widths[column] ? columns->widths[column] + GAP : 0;
    return room;
}

int columns_fit(struct columns *columns, const size_t *dispensable, size_t count)
{
    int least = columns->name_width < LEAST_NAME ? columns->name_width : LEAST_NAME;
    for (size_t i = 0; i < count && room_for_names(columns) < least; i++)
        columns->widths[dispensable[i]] = 0;
    int room = room_for_names(columns);
    if (columns->name_width > room)
        columns->name_width = room > least ? room : least;
    return room - columns->name_width;
}

void columns_print(const struct columns *columns, const char *name, const struct units_text *cells,
                   const char *remark)
{
    size_t end = COLUMNS_MOST;
    while (!remark[0] && end > 0 && (!columns->widths[end - 1] || !cells[end - 1].text[0]))
        end--;
    putchar(' ');
    prose_cell(-columns->name_width, "%s", name);
    for (size_t column = 0; column < end; column++)
        if (columns->widths[column])
            prose_cell(columns->widths[column] + GAP - 1, "%s", cells[column].text);
    if (remark[0])
        prose_cell(1, " %s", remark);
    putchar('\n');
}
