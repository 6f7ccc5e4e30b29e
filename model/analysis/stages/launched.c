/* An open-addressed table, at most two thirds full, in which neighbouring ids stay neighbours. */
#include "model/analysis/stages/launched.h"

#include <stdlib.h>

#include "model/analysis/stages/tally.h"

/* Work starts a little before its call on a skewed clock, and long after it behind a full queue. */
#define EARLY_NS MS_NS
#define LATE_NS (30 * SECOND_NS)

struct launched_time {
    size_t slots;
    uint32_t *ids; /* 0 is an empty slot */
    int64_t *lengths_ns;
};

static size_t slot_of(const struct launched_time *launched, uint32_t id)
{
    uint32_t mixed = (id >> 3) * UINT32_C(2654435761);
    size_t slot = (size_t)((uint64_t)mixed * (launched->slots - 8) >> 32) + (id & 7);
    while (launched->ids[slot] != 0 && launched->ids[slot] != id)
        slot = slot + 1 < launched->slots ? slot + 1 : 0;
    return slot;
}

/* Counts the work; with a table, also enters it. */
static size_t visit(const struct trace *trace, uint32_t process, struct span span,
                    struct launched_time *launched)
{
    size_t count = 0;
    for (size_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        if (lane->kind != LANE_STREAM || lane->process != process)
            continue;
        for (size_t r = 0; r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            size_t first = row_starting_from(row, span.from_ns - EARLY_NS);
            size_t end = row_starting_from(row, span.to_ns + LATE_NS);
            count += end - first;
            for (size_t i = first; launched && i < end; i++) {
                struct slice work = row_slice(row, i);
                if (work.arg == 0)
                    continue;
                size_t slot = slot_of(launched, work.arg);
                launched->ids[slot] = work.arg;
                launched->lengths_ns[slot] =
                    tally_plus_ns(launched->lengths_ns[slot], work.end_ns - work.start_ns);
            }
        }
    }
    return count;
}

struct launched_time *launched_open(const struct trace *trace, uint32_t process, struct span span)
{
    struct launched_time *launched = calloc(1, sizeof *launched);
    if (!launched)
        return NULL;
    launched->slots = visit(trace, process, span, NULL) / 2 * 3 + 16;
    launched->ids = calloc(launched->slots, sizeof *launched->ids);
    launched->lengths_ns = calloc(launched->slots, sizeof *launched->lengths_ns);
    if (!launched->ids || !launched->lengths_ns) {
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
    size_t slot = slot_of(launched, correlation);
    int64_t length_ns = launched->lengths_ns[slot];
    launched->lengths_ns[slot] = 0;
    return length_ns;
}
