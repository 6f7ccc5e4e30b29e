/* Ids mostly lie close together, and then index an array. Scattered ones go into an open-addressed
 * table, at most two thirds full, in which neighbouring ids stay neighbours. */
#include "model/analysis/stages/launched.h"

#include <stdlib.h>

#include "model/analysis/stages/tally.h"

/* Work starts a little before its call on a skewed clock, and long after it behind a full queue. */
#define EARLY_NS MS_NS
#define LATE_NS (30 * SECOND_NS)

enum {
    /* PyTorch makes a few other calls for each launch. Up to this many, the array is no larger than
     * twice the table. */
    IDS_A_LAUNCH = 4
};

struct launched_time {
    size_t count, slots;
    uint32_t least, most; /* of the ids */
    uint32_t *ids;        /* 0 is an empty slot; NULL for an array */
    int64_t *lengths_ns;
};

static size_t slot_of(const struct launched_time *launched, uint32_t id)
{
    if (!launched->ids)
        return id - launched->least;
    uint32_t mixed = (id >> 3) * UINT32_C(2654435761);
    size_t slot = (size_t)((uint64_t)mixed * (launched->slots - 8) >> 32) + (id & 7);
    while (launched->ids[slot] != 0 && launched->ids[slot] != id)
        slot = slot + 1 < launched->slots ? slot + 1 : 0;
    return slot;
}

/* The first visit counts the work, and the second enters it. */
static void take(struct launched_time *launched, struct slice work)
{
    if (!launched->lengths_ns) {
        launched->count++;
        launched->least = work.arg < launched->least ? work.arg : launched->least;
        launched->most = work.arg > launched->most ? work.arg : launched->most;
        return;
    }
    size_t slot = slot_of(launched, work.arg);
    if (launched->ids)
        launched->ids[slot] = work.arg;
    launched->lengths_ns[slot] =
        tally_plus_ns(launched->lengths_ns[slot], work.end_ns - work.start_ns);
}

static void visit(const struct trace *trace, uint32_t process, struct span span,
                  struct launched_time *launched)
{
    for (uint32_t id = trace_first_lane(trace, process, LANE_STREAM); id != NO_ID;
         id = trace->lanes.items[id].next) {
        const struct lane *lane = &trace->lanes.items[id];
        for (size_t r = 0; r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            size_t end = row_starting_from(row, span.to_ns + LATE_NS);
            for (size_t i = row_starting_from(row, span.from_ns - EARLY_NS); i < end; i++)
                if (row_slice(row, i).arg != 0)
                    take(launched, row_slice(row, i));
        }
    }
}

struct launched_time *launched_open(const struct trace *trace, uint32_t process, struct span span)
{
    struct launched_time *launched = calloc(1, sizeof *launched);
    if (!launched)
        return NULL;
    launched->least = UINT32_MAX;
    visit(trace, process, span, launched);
    if (launched->count == 0)
        return launched;
    launched->slots = (size_t)(launched->most - launched->least) + 1;
    bool scattered = launched->slots > IDS_A_LAUNCH * launched->count;
    if (scattered) {
        launched->slots = launched->count / 2 * 3 + 16;
        launched->ids = calloc(launched->slots, sizeof *launched->ids);
    }
    launched->lengths_ns = calloc(launched->slots, sizeof *launched->lengths_ns);
    if ((scattered && !launched->ids) || !launched->lengths_ns) {
        launched_close(launched);
        return NULL;
    }
    visit(trace, process, span, launched);
    return launched;
}

void launched_close(struct launched_time *launched)
{
    if (!launched)
        return;
    free(launched->ids);
    free(launched->lengths_ns);
    free(launched);
}

int64_t launched_take_ns(struct launched_time *launched, uint32_t correlation)
{
    if (correlation < launched->least || correlation > launched->most)
        return 0;
    size_t slot = slot_of(launched, correlation);
    int64_t length_ns = launched->lengths_ns[slot];
    launched->lengths_ns[slot] = 0;
    return length_ns;
}
