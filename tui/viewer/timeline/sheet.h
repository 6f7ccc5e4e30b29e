/* One list of facts about the selection feeds both the details page and the two lines under the
 * timeline. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_SHEET_H
#define DSTOP_TUI_VIEWER_TIMELINE_SHEET_H

#include "tui/viewer/state/state.h"

enum {
    FACT_BYTES = 2048
};

/* Where a fact shows under the timeline. The page has them all. */
enum line {
    FIRST_LINE,
    SECOND_LINE,
    PAGE_ONLY
};

struct sheet {
    struct viewer *viewer;
    const struct trace *trace;
    struct page *page; /* or NULL, and: */
    struct pen title, lines[PAGE_ONLY];
};

void sheet_title(struct sheet *sheet, const char *kind, const char *name);
/* False if it had no room. */
bool sheet_fact(struct sheet *sheet, enum line line, const char *label, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Its length and start. `flags` are a label's. */
void sheet_time(struct sheet *sheet, struct span span, unsigned flags);
/* "main 4113 › frame 41 › detector", leaving out `self`, and the outermost if it is too long. */
void sheet_path(struct sheet *sheet, const char *label, uint32_t thread, struct slice self);

#endif
