/* What a cell means, and how that looks on each kind of terminal. No meaning rests on ink alone. */
#ifndef DSTOP_TUI_SCREEN_STYLE_H
#define DSTOP_TUI_SCREEN_STYLE_H

#include <stdbool.h>

enum {
    INK_HUES = 8
};

enum ink {
    INK_PLAIN,
    INK_DIM,
    INK_RULE,
    INK_STRONG,
    INK_KEY,
    INK_GOOD,
    INK_WARN,
    INK_BAD,
    INK_BADGE,
    INK_BADGE_GOOD,
    INK_BADGE_WARN,
    INK_BADGE_BAD,
    INK_CHOSEN,   /* the row or tab that has the focus */
    INK_SELECTED, /* the slice that has it */
    INK_MUTED,    /* a named slice that is not work, or that a search passed over */
    INK_HUE,      /* INK_HUES of these for bars, */
    INK_FILL = INK_HUE + INK_HUES, /* and as many for named slices */
    INK_COUNT = INK_FILL + INK_HUES
};

struct ink_look {
    short foreground, background; /* -1 is the terminal's own */
    bool bold, reverse;
};

/* `colors` is how many the terminal has; 0 for none. */
struct ink_look ink_look(enum ink ink, int colors, bool light);
/* Whether the background is light, by --theme (which may be NULL) or else by COLORFGBG. */
bool ink_light(const char *theme);
/* Whether colour is wanted, by --no-color and NO_COLOR. */
bool ink_wanted(bool no_color);

#endif
