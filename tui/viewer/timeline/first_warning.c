/* The warning that could most change the answer comes first, and among equals the earliest. */
#include "tui/viewer/timeline/first_warning.h"

#include <string.h>

enum bearing {
    BEARING_NONE,    /* it is about names, or about what comes after the recording */
    BEARING_DETAIL,  /* the answer stands, and this refines it */
    BEARING_DOUBT,   /* the answer may be wrong; also any warning that is not listed */
    BEARING_MISSING, /* the answer lacks some of the program */
};

static const struct {
    const char *id;
    enum bearing bearing;
} bearings[] = {
    {"cupti-stays", BEARING_NONE},     {"cupti-still-on", BEARING_NONE},
    {"unnamed-ranges", BEARING_NONE},  {"no-sites", BEARING_NONE},
    {"no-symbols", BEARING_NONE},      {"long-stacks", BEARING_NONE},
    {"too-many-stacks", BEARING_NONE}, {"unescaped-text", BEARING_NONE},
    {"no-gpu-work", BEARING_NONE},     {"stretched", BEARING_DETAIL},
    {"sampled", BEARING_DETAIL},       {"many-models", BEARING_DETAIL},
    {"lost", BEARING_MISSING},
};

static enum bearing bearing_of(const char *id)
{
    for (size_t i = 0; i < COUNT_OF(bearings); i++)
        if (strcmp(bearings[i].id, id) == 0)
            return bearings[i].bearing;
    return BEARING_DOUBT;
}

struct choice {
    struct first_warning first;
    enum bearing bearing;
};

static void offer(struct choice *choice, enum bearing bearing, const char *text)
{
    if (choice->first.count++ > 0 && bearing <= choice->bearing)
        return;
    choice->first.text = text;
    choice->bearing = bearing;
}

struct first_warning first_warning_find(const struct viewer *viewer,
                                        const struct analysis *analysis)
{
    const struct trace *trace = viewer->trace;
    struct choice choice = {.bearing = BEARING_NONE};
    for (size_t i = 0; i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        if (note->level != NOTE_INFO)
            offer(&choice,
                  note->level == NOTE_INCOMPLETE ? BEARING_MISSING
                                                 : bearing_of(trace_text(trace, note->id)),
                  trace_text(trace, note->text));
    }
    for (size_t i = 0; analysis && i < analysis->warnings.count; i++) {
        const struct warning *warning = &analysis->warnings.items[i];
        if (!state_is_note(viewer, warning->id) && strcmp(warning->text, analysis->sentence) != 0)
            offer(&choice, bearing_of(warning->id), warning->text);
    }
    return choice.first;
}
