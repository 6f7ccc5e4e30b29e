/* What a cell means, and how that looks on each kind of terminal. No meaning rests on style alone.
 */
#ifndef DSTOP_TUI_SCREEN_STYLE_H
#define DSTOP_TUI_SCREEN_STYLE_H

#include <stdbool.h>

enum {
    STYLE_HUES = 8
};

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_RULE,
    STYLE_STRONG,
    STYLE_KEY,
    STYLE_GOOD,
    STYLE_WARN,
    STYLE_BAD,
    STYLE_BADGE,
    STYLE_BADGE_GOOD,
    STYLE_BADGE_WARN,
    STYLE_BADGE_BAD,
    STYLE_CHOSEN,   /* the row or tab that has the focus */
    STYLE_SELECTED, /* the slice that has it */
    STYLE_MUTED,    /* a named slice that is not work, or that a search passed over */
    STYLE_WAITING,  /* a named slice, or the part of one, in which its thread waits */
    STYLE_HUE,      /* STYLE_HUES of these for bars, */
    STYLE_FILL = STYLE_HUE + STYLE_HUES, /* and as many for named slices */
    STYLE_COUNT = STYLE_FILL + STYLE_HUES
};

struct style_colors {
    short foreground, background; /* -1 is the terminal's own */
    bool bold, reverse;
};

/* `colors` is how many the terminal has; 0 for none. */
struct style_colors style_colors(enum style style, int colors, bool light);
/* Whether the background is light, by --theme (which may be NULL) or else by COLORFGBG. */
bool style_light(const char *theme);
/* Whether colour is wanted, by --no-color and NO_COLOR. */
bool style_wanted(bool no_color);

#endif
