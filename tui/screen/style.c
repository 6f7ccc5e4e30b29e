/* The palettes. The dark one keeps to middle tones, so it can be read on a light background too. */
#include "tui/screen/style.h"

#include <stdlib.h>
#include <string.h>

enum {
    OWN = -1,
    BLACK = 0,
    RED,
    GREEN,
    YELLOW,
    BLUE,
    MAGENTA,
    CYAN,
    WHITE
};

struct pair {
    short foreground, background;
};

static const struct {
    struct pair dark, light, eight;
    bool bold, reverse; /* reverse applies only where the pair has no background */
} inks[INK_HUE] = {
    [INK_PLAIN] = {{OWN, OWN}, {OWN, OWN}, {OWN, OWN}, false, false},
    [INK_DIM] = {{245, OWN}, {242, OWN}, {OWN, OWN}, false, false},
    [INK_RULE] = {{241, OWN}, {248, OWN}, {OWN, OWN}, false, false},
    [INK_STRONG] = {{OWN, OWN}, {OWN, OWN}, {OWN, OWN}, true, false},
    [INK_KEY] = {{75, OWN}, {26, OWN}, {CYAN, OWN}, true, false},
    [INK_GOOD] = {{77, OWN}, {28, OWN}, {GREEN, OWN}, false, false},
    [INK_WARN] = {{214, OWN}, {130, OWN}, {YELLOW, OWN}, false, false},
    [INK_BAD] = {{203, OWN}, {160, OWN}, {RED, OWN}, true, false},
    [INK_BADGE] = {{16, 250}, {16, 250}, {BLACK, WHITE}, true, true},
    [INK_BADGE_GOOD] = {{16, 77}, {16, 77}, {BLACK, GREEN}, true, true},
    [INK_BADGE_WARN] = {{16, 214}, {16, 214}, {BLACK, YELLOW}, true, true},
    [INK_BADGE_BAD] = {{16, 203}, {16, 210}, {WHITE, RED}, true, true},
    [INK_CHOSEN] = {{231, 24}, {16, 153}, {WHITE, BLUE}, false, true},
    [INK_SELECTED] = {{OWN, OWN}, {OWN, OWN}, {OWN, OWN}, true, true},
    [INK_MUTED] = {{252, 238}, {236, 253}, {BLACK, WHITE}, false, false},
};

static const struct {
    short pale, deep, eight;
} hues[INK_HUES] = {
    {74, 25, CYAN}, {179, 130, YELLOW}, {108, 28, GREEN},   {175, 126, MAGENTA},
    {80, 30, CYAN}, {173, 166, YELLOW}, {140, 91, MAGENTA}, {143, 100, GREEN},
};

static struct ink_look hue_look(int index, int colors, bool light)
{
    int hue = index % INK_HUES;
    struct ink_look look = {OWN, OWN, false, false};
    if (colors < 8)
        return look;
    short color = hues[hue].eight;
    if (colors >= 256)
        color = (short)(light && index < INK_HUES ? hues[hue].deep : hues[hue].pale);
    if (index < INK_HUES)
        look.foreground = color;
    else
        look = (struct ink_look){BLACK, color, false, false};
    return look;
}

struct ink_look ink_look(enum ink ink, int colors, bool light)
{
    if (ink >= INK_HUE)
        return hue_look((int)ink - INK_HUE, colors, light);
    struct pair pair = {OWN, OWN};
    if (colors >= 256)
        pair = light ? inks[ink].light : inks[ink].dark;
    else if (colors >= 8)
        pair = inks[ink].eight;
    /* With eight colours, bold black is grey. Leaving bold costs 20 bytes, and keys are many. */
    bool plain = pair.foreground == BLACK || (ink == INK_KEY && colors >= 256);
    return (struct ink_look){pair.foreground, pair.background, inks[ink].bold && !plain,
                             inks[ink].reverse && pair.background == OWN};
}

bool ink_light(const char *theme)
{
    if (theme)
        return strcmp(theme, "light") == 0;
    const char *colors = getenv("COLORFGBG"), *background = colors ? strrchr(colors, ';') : NULL;
    return background && (strcmp(background, ";7") == 0 || strcmp(background, ";15") == 0);
}

bool ink_wanted(bool no_color)
{
    const char *refusal = getenv("NO_COLOR");
    return !no_color && !(refusal && refusal[0]);
}
