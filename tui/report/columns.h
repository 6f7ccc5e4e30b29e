/* A table of the text report that fits itself to the line: a name, then columns of figures. */
#ifndef DSTOP_TUI_REPORT_COLUMNS_H
#define DSTOP_TUI_REPORT_COLUMNS_H

#include <stddef.h>

#include "model/base/units.h"

enum {
    COLUMNS_MOST = 12
};

/* Starts as zeros. A column whose width stays 0 is left out. */
struct columns {
    int name_width, widths[COLUMNS_MOST];
};

void columns_widen_name(struct columns *columns, const char *name);
void columns_widen(struct columns *columns, size_t column, const char *text);
/* Leaves columns out, in that order, until the names have some room, and cuts the names to the
 * rest. Returns the columns of the line that are still free. */
int columns_fit(struct columns *columns, const size_t *dispensable, size_t count);
/* `remark` follows the last column. */
void columns_print(const struct columns *columns, const char *name, const struct units_text *cells,
                   const char *remark);

#endif
