/* Paints a row from samples. Columns in which the samples agree make a bar with a name. Any other
 * shows how much of it they fill, and a long run of those names what most of its samples saw. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_SAMPLED_BARS_H
#define DSTOP_TUI_VIEWER_TIMELINE_SAMPLED_BARS_H

#include "model/naming/sites.h"
#include "tui/viewer/timeline/canvas.h"

enum {
    BALLOT_SIGHTINGS = 32
};

/* What a sample shows on a row. */
struct sighting {
    uint64_t key;  /* the same along one bar; 0 for nothing */
    uint32_t id;   /* for its name */
    uint32_t line; /* follows the name where the whole bar has it; or 0 */
    bool by_line;  /* it is the line that tells this bar from the next */
    bool muted;
};

struct ballot {
    struct sighting sightings[BALLOT_SIGHTINGS];
    int64_t times_ns[BALLOT_SIGHTINGS], total_ns;
    size_t count;
    bool doubted; /* if nothing was cast, that is unknown and not empty */
};

struct sampled_row {
    struct canvas *canvas;
    /* Casts what the span holds, at a cost that does not grow with its length. */
    void (*poll)(void *context, struct span span, struct ballot *ballot);
    struct site_text (*name)(const struct trace *trace, struct sighting sighting);
    void *context;
    bool initials; /* a bar that is too narrow for its name has the first letter */
};

void sampled_bars_cast(struct ballot *ballot, struct sighting sighting, int64_t time_ns);
/* Also shows the selection, if the row is the chosen one. */
void sampled_bars_paint(const struct sampled_row *row);

#endif
