/* Key presses and mouse events, decoded from a terminal's bytes or from a script. The decoder knows
 * the sequences itself, so it works where the terminal's own description is missing. */
#ifndef DSTOP_TUI_SCREEN_KEY_EVENT_H
#define DSTOP_TUI_SCREEN_KEY_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any other code is the character typed. */
enum press_code {
    PRESS_NONE = 0,
    PRESS_INTERRUPT = 3,
    PRESS_TAB = 9,
    PRESS_REDRAW = 12,
    PRESS_ENTER = 13,
    PRESS_ERASE_LINE = 21,
    PRESS_SUSPEND = 26,
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_RIGHT,
    PRESS_LEFT,
    PRESS_HOME,
    PRESS_END,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_BACK_TAB,
    PRESS_F1,
    PRESS_CLICK,
    PRESS_DRAG,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
    PRESS_ANSWER, /* the terminal's reply to a request for its status */
};

struct press {
    uint32_t code;
    int x, y; /* of the mouse */
};

/* Returns how many bytes it took; 0 while they may be the start of something longer, unless
 * `ended`. A sequence that means nothing here gives PRESS_NONE. */
size_t press_decode(const char *bytes, size_t count, bool ended, struct press *press);
/* The next press of a script such as "ww/conv<Enter>"; PRESS_NONE at its end. */
struct press press_parse(const char **script);
/* "Enter" or "w". Returns `buffer` or static text. */
const char *press_name(uint32_t code, char buffer[8]);

#endif
