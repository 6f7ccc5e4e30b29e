/* A note's text holds names from the target, so it is cleaned. */
#include "tui/cli/notes.h"

#include <string.h>

#include "model/base/text.h"

static void print(const struct trace *trace, const struct note *note, FILE *out)
{
    char clean[4096];
    fprintf(out, "warning: %s\n", text_clean(trace_text(trace, note->text), clean, sizeof clean));
}

void notes_print(const struct trace *trace, FILE *out)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (trace->notes.items[i].level >= NOTE_WARNING)
            print(trace, &trace->notes.items[i], out);
}

void notes_print_lasting(const struct trace *trace, FILE *out)
{
    for (size_t i = 0; i < trace->notes.count; i++) {
        const char *id = trace_text(trace, trace->notes.items[i].id);
        if (strcmp(id, "cupti-stays") == 0 || strcmp(id, "cupti-still-on") == 0 ||
            strcmp(id, "target-died") == 0)
            print(trace, &trace->notes.items[i], out);
    }
}
