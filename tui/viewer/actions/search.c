/* A search of a large file that does not end at once goes on between frames. */
#include "tui/viewer/actions/search.h"

#include <string.h>

#include "model/base/text.h"
#include "tui/viewer/actions/move.h"
#include "tui/viewer/state/slice_search.h"

void search_drop(struct viewer *viewer)
{
    slice_search_close(viewer->search);
    viewer->search = NULL;
}

bool search_go_on(struct viewer *viewer)
{
    struct slice_search_result result;
    if (!viewer->search || !slice_search_step(viewer->search, &result))
        return viewer->search != NULL;
    search_drop(viewer);
    viewer->message[0] = '\0';
    if (result.found.lane == NO_ID) {
        state_say(viewer, "Nothing is named '%s'", viewer->query);
        viewer->query[0] = '\0';
        return false;
    }
    if (result.went_round)
        state_say(viewer, "Went round to the other end");
    move_jump(viewer, result.found);
    return false;
}

static void begin(struct viewer *viewer, struct slice_search *search)
{
    bool steady = viewer->mode == VIEWER_FILE && !viewer->news.loading;
    viewer->search = search;
    state_say(viewer, search ? "Searching… Esc stops it" : "Memory ran out for the search");
    while (search_go_on(viewer) && !steady)
        continue;
}

void search_next(struct viewer *viewer, int key)
{
    const struct position *at = &viewer->at;
    struct placed from = {.slice = {.start_ns = at->cursor_ns}};
    if (at->on_purpose && at->selected.lane != NO_ID)
        from = at->selected;
    if (viewer->query[0])
        begin(viewer, slice_search_open_named(viewer->trace, viewer->digest, viewer->extent,
                                              viewer->query, from, key ? -1 : 1));
    else
        state_say(viewer, "Press / and type a name first");
}

void search_slowest(struct viewer *viewer, struct placed like)
{
    begin(viewer, slice_search_open_slowest(viewer->trace, viewer->extent, like));
}

void search_ask(struct viewer *viewer, int key)
{
    if (viewer->at.view != VIEW_TIMELINE)
        viewer->prompt = (struct prompt){"Only names with:", viewer->table_filter};
    else if (key)
        viewer->prompt = (struct prompt){"Only rows with:", viewer->tracks.filter};
    else
        viewer->prompt = (struct prompt){"Find:", viewer->query};
    viewer->prompt.text[0] = '\0';
    if (viewer->prompt.text == viewer->tracks.filter)
        state_rebuild(viewer);
}

void search_type(struct viewer *viewer, struct key_event event)
{
    char *text = viewer->prompt.text;
    size_t length = strlen(text);
    bool cancelled = event.code == INPUT_ESCAPE || event.code == INPUT_INTERRUPT;
    if (event.code == INPUT_BACKSPACE) {
        while (length > 0 && (text[--length] & 0xC0) == 0x80)
            continue;
    } else if (cancelled || event.code == INPUT_ERASE_LINE) {
        length = 0;
    } else if (event.code >= ' ' && event.code < INPUT_UP && length + 4 < PROMPT_BYTES) {
        length += text_encode(event.code, text + length);
    }
    text[length] = '\0';
    if (cancelled || event.code == INPUT_ENTER)
        viewer->prompt.text = NULL;
    if (text == viewer->tracks.filter)
        state_rebuild(viewer);
    if (text == viewer->query && event.code == INPUT_ENTER && length > 0)
        search_next(viewer, 0);
}
