/* The one table of keys. Help and the key bar are made from it, and the manual is tested by it. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_KEYS_H
#define DSTOP_TUI_VIEWER_ACTIONS_KEYS_H

#include "tui/viewer/state/state.h"

enum {
    KEYS_TEXT_BYTES = 64,
    /* Besides these, a scope has the bit 1 << view for each view in which the key works. */
    SCOPE_LIVE_ONLY = 1 << VIEWS,
    SCOPE_FREEZES = 1 << (VIEWS + 1),
};

struct key_binding {
    uint32_t codes[9]; /* `act` is told which of them was pressed */
    void (*act)(struct viewer *viewer, int key);
    unsigned scope;
    const char *help;
};

/* Those of live mode come last. */
extern const struct key_binding key_bindings[];
extern const size_t key_binding_count;

void keys_press(struct viewer *viewer, struct key_event event);
/* The first `most` of its keys, such as "w s + -". Returns `buffer`. */
const char *keys_text(const struct key_binding *binding, size_t most, char buffer[KEYS_TEXT_BYTES]);
void keys_draw_bar(const struct viewer *viewer, struct pen *pen);
void keys_show_view(struct viewer *viewer, enum view view);

#endif
