/* Key presses and mouse events, decoded from a terminal's bytes or from a script. The decoder knows
 * the sequences itself, so it works where the terminal's own description is missing. */
#ifndef DSTOP_TUI_SCREEN_KEY_EVENT_H
#define DSTOP_TUI_SCREEN_KEY_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any other code is the character typed. */
enum key_event_code {
    INPUT_NONE = 0,
    INPUT_INTERRUPT = 3,
    INPUT_TAB = 9,
    INPUT_REDRAW = 12,
    INPUT_ENTER = 13,
    INPUT_ERASE_LINE = 21,
    INPUT_SUSPEND = 26,
    INPUT_ESCAPE = 27,
    INPUT_BACKSPACE = 127,
    INPUT_UP = 0x110000,
    INPUT_DOWN,
    INPUT_RIGHT,
    INPUT_LEFT,
    INPUT_HOME,
    INPUT_END,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_BACK_TAB,
    INPUT_F1,
    INPUT_CLICK,
    INPUT_DRAG,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_ANSWER, /* the terminal's reply to a request for its status */
};

struct key_event {
    uint32_t code;
    int x, y; /* of the mouse */
};

/* Returns how many bytes it took; 0 while they may be the start of something longer, unless
 * `ended`. A sequence that means nothing here gives INPUT_NONE. */
size_t key_event_decode(const char *bytes, size_t count, bool ended, struct key_event *event);
/* The next key event of a script such as "ww/conv<Enter>"; INPUT_NONE at its end. */
struct key_event key_event_parse(const char **script);
/* "Enter" or "w". Returns `buffer` or static text. */
const char *key_event_name(uint32_t code, char buffer[8]);

#endif
