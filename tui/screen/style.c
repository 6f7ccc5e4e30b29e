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

struct color_pair {
    short foreground, background;
};

static const struct {
    struct color_pair dark, light, eight;
    bool bold, reverse; /* reverse applies only where the pair has no background */
} inks[STYLE_HUE] = {
    [STYLE_PLAIN] = {{OWN, OWN}, {OWN, OWN}, {OWN, OWN}, false, false},
    [STYLE_DIM] = {{245, OWN}, {242, OWN}, {OWN, OWN}, false, false},
    [STYLE_RULE] = {{241, OWN}, {248, OWN}, {OWN, OWN}, false, false},
    [STYLE_STRONG] = {{OWN, OWN}, {OWN, OWN}, {OWN, OWN}, true, false},
    [STYLE_KEY] = {{75, OWN}, {26, OWN}, {CYAN, OWN}, true, false},
    [STYLE_GOOD] = {{77, OWN}, {28, OWN}, {GREEN, OWN}, false, false},
    [STYLE_WARN] = {{214, OWN}, {130, OWN}, {YELLOW, OWN}, false, false},
    [STYLE_BAD] = {{203, OWN}, {160, OWN}, {RED, OWN}, true, false},
    [STYLE_BADGE] = {{16, 250}, {16, 250}, {BLACK, WHITE}, true, true},
    [STYLE_BADGE_GOOD] = {{16, 77}, {16, 77}, {BLACK, GREEN}, true, true},
    [STYLE_BADGE_WARN] = {{16, 214}, {16, 214}, {BLACK, YELLOW}, true, true},
    [STYLE_BADGE_BAD] = {{16, 203}, {16, 210}, {WHITE, RED}, true, true},
    [STYLE_CHOSEN] = {{231, 24}, {16, 153}, {WHITE, BLUE}, false, true},
    [STYLE_SELECTED] = {{OWN, OWN}, {OWN, OWN}, {OWN, OWN}, true, true},
    [STYLE_MUTED] = {{252, 238}, {236, 253}, {BLACK, WHITE}, false, false},
    [STYLE_WAITING] = {{245, 236}, {243, 255}, {OWN, OWN}, false, false},
};

static const struct {
    short pale, deep, eight;
} hues[STYLE_HUES] = {
    {74, 25, CYAN}, {179, 130, YELLOW}, {108, 28, GREEN},   {175, 126, MAGENTA},
    {80, 30, CYAN}, {173, 166, YELLOW}, {140, 91, MAGENTA}, {143, 100, GREEN},
};

static struct style_colors hue_look(int index, int colors, bool light)
{
    int hue = index % STYLE_HUES;
    struct style_colors look = {OWN, OWN, false, false};
    if (colors < 8)
        return look;
    short color = hues[hue].eight;
    if (colors >= 256)
        color = (short)(light && index < STYLE_HUES ? hues[hue].deep : hues[hue].pale);
    if (index < STYLE_HUES)
        look.foreground = color;
    else
        look = (struct style_colors){BLACK, color, false, false};
    return look;
}

struct style_colors style_colors(enum style style, int colors, bool light)
{
    if (style >= STYLE_HUE)
        return hue_look((int)style - STYLE_HUE, colors, light);
    struct color_pair pair = {OWN, OWN};
    if (colors >= 256)
        pair = light ? inks[style].light : inks[style].dark;
    else if (colors >= 8)
        pair = inks[style].eight;
    /* With eight colours, bold black is grey. Leaving bold costs 20 bytes, and keys are many. */
    bool plain = pair.foreground == BLACK || (style == STYLE_KEY && colors >= 256);
    return (struct style_colors){pair.foreground, pair.background, inks[style].bold && !plain,
                                 inks[style].reverse && pair.background == OWN};
}

bool style_light(const char *theme)
{
    if (theme)
        return strcmp(theme, "light") == 0;
    const char *colors = getenv("COLORFGBG"), *background = colors ? strrchr(colors, ';') : NULL;
    return background && (strcmp(background, ";7") == 0 || strcmp(background, ";15") == 0);
}

bool style_wanted(bool no_color)
{
    const char *refusal = getenv("NO_COLOR");
    return !no_color && !(refusal && refusal[0]);
}
