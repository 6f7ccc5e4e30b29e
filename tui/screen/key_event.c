/* Decodes ECMA-48 key sequences and xterm's mouse reports. */
#include "tui/screen/key_event.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/base/array.h"
#include "model/base/text.h"

enum {
    LONGEST_SEQUENCE = 32,
    MOUSE_MOTION = 32,
    MOUSE_WHEEL = 64,
    MOUSE_MODIFIERS = 4 | 8 | 16,
};

static const struct {
    uint32_t code;
    const char *name;
    char letter;    /* ESC [ letter, or ESC O letter */
    int numbers[2]; /* ESC [ number ~ */
} specials[] = {
    {INPUT_UP, "Up", 'A', {0}},
    {INPUT_DOWN, "Down", 'B', {0}},
    {INPUT_RIGHT, "Right", 'C', {0}},
    {INPUT_LEFT, "Left", 'D', {0}},
    {INPUT_HOME, "Home", 'H', {1, 7}},
    {INPUT_END, "End", 'F', {4, 8}},
    {INPUT_PAGE_UP, "PgUp", 0, {5}},
    {INPUT_PAGE_DOWN, "PgDn", 0, {6}},
    {INPUT_BACK_TAB, "Shift-Tab", 'Z', {0}},
    {INPUT_F1, "F1", 'P', {11}},
    {INPUT_ANSWER, "Answer", 'n', {0}},
    {INPUT_ENTER, "Enter", 0, {0}},
    {INPUT_ESCAPE, "Esc", 0, {0}},
    {INPUT_TAB, "Tab", 0, {0}},
    {INPUT_BACKSPACE, "Backspace", 0, {0}},
    {INPUT_INTERRUPT, "Ctrl-C", 0, {0}},
    {' ', "Space", 0, {0}},
};

static struct key_event mouse(long button, long x, long y)
{
    static const uint32_t codes[] = {[0] = INPUT_CLICK,
                                     [MOUSE_MOTION] = INPUT_DRAG,
                                     [MOUSE_WHEEL] = INPUT_WHEEL_UP,
                                     [MOUSE_WHEEL + 1] = INPUT_WHEEL_DOWN};
    button &= ~(long)MOUSE_MODIFIERS;
    if (button < 0 || button >= (long)COUNT_OF(codes) || x < 1 || y < 1 || x > 9999 || y > 9999)
        return (struct key_event){0};
    return (struct key_event){codes[button], (int)x - 1, (int)y - 1};
}

/* `body` is what stands between the introducer and the final letter. */
static struct key_event sequence(const char *body, char letter)
{
    char *rest;
    long first = strtol(body + (body[0] == '<'), &rest, 10);
    if (body[0] == '<') {
        long x = *rest ? strtol(rest + 1, &rest, 10) : 0;
        long y = *rest ? strtol(rest + 1, &rest, 10) : 0;
        return letter == 'M' ? mouse(first, x, y) : (struct key_event){0};
    }
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (letter == specials[i].letter ||
            (letter == '~' && first > 0 &&
             (first == specials[i].numbers[0] || first == specials[i].numbers[1])))
            return (struct key_event){.code = specials[i].code};
    return (struct key_event){0};
}

static size_t decode_escape(const char *bytes, size_t count, bool ended, struct key_event *event)
{
    if (count == 1 && !ended)
        return 0;
    if (count == 1 || (bytes[1] != '[' && bytes[1] != 'O')) {
        event->code = INPUT_ESCAPE;
        return 1;
    }
    if (count > 2 && bytes[1] == '[' && bytes[2] == 'M') { /* the old mouse report: three bytes */
        const unsigned char *raw = (const unsigned char *)bytes;
        if (count < 6)
            return ended ? count : 0;
        *event = mouse(raw[3] - 32, raw[4] - 32, raw[5] - 32);
        return 6;
    }
    char body[LONGEST_SEQUENCE + 1] = "";
    for (size_t at = 2; at < count; at++) {
        if (bytes[at] >= '@' && bytes[at] <= '~') {
            *event = sequence(body, bytes[at]);
            return at + 1;
        }
        if ((unsigned char)bytes[at] < ' ' || at == LONGEST_SEQUENCE)
            return at;
        body[at - 2] = bytes[at];
    }
    return ended ? count : 0;
}

size_t key_event_decode(const char *bytes, size_t count, bool ended, struct key_event *event)
{
    *event = (struct key_event){0};
    if (count == 0)
        return 0;
    if (bytes[0] == INPUT_ESCAPE)
        return decode_escape(bytes, count, ended, event);
    unsigned char lead = (unsigned char)bytes[0];
    size_t wanted = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 1;
    if (count < wanted && !ended)
        return 0;
    char copy[5] = "";
    const char *at = memcpy(copy, bytes, count < wanted ? count : wanted);
    uint32_t code = text_decode(&at);
    event->code = code == '\n' ? INPUT_ENTER : code == '\b' ? INPUT_BACKSPACE : code;
    return at == copy ? 1 : (size_t)(at - copy);
}

struct key_event key_event_parse(const char **script)
{
    for (size_t i = 0; **script == '<' && i < COUNT_OF(specials); i++) {
        size_t length = strlen(specials[i].name);
        if (strncasecmp(*script + 1, specials[i].name, length) == 0 &&
            (*script)[length + 1] == '>') {
            *script += length + 2;
            return (struct key_event){.code = specials[i].code};
        }
    }
    return (struct key_event){.code = text_decode(script)};
}

const char *key_event_name(uint32_t code, char buffer[8])
{
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (specials[i].code == code)
            return specials[i].name;
    buffer[text_encode(code, buffer)] = '\0';
    return buffer;
}
