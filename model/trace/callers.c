/* An open-addressed table of every call, at most half full. It is made only once searching has cost
 * as much as making it will, so most traces never have one, and a live one does not pay for it at
 * each commit. */
#include "model/trace/callers.h"

#include <pthread.h>
#include <stdlib.h>

#include "model/base/intern.h"

struct caller_slot {
    uint32_t correlation; /* 0 is an empty slot */
    uint32_t lane;
};

struct callers {
    pthread_mutex_t lock;
    size_t calls; /* in the trace; 0 until counted */
    size_t searched;
    struct caller_slot *slots;
};

struct callers *callers_open(void)
{
    struct callers *callers = calloc(1, sizeof *callers);
    if (callers)
        pthread_mutex_init(&callers->lock, NULL);
    return callers;
}

void callers_close(struct callers *callers)
{
    if (!callers)
        return;
    pthread_mutex_destroy(&callers->lock);
    free(callers->slots);
    free(callers);
}

void callers_forget(struct callers *callers)
{
    free(callers->slots);
    callers->slots = NULL;
    callers->calls = callers->searched = 0;
}

static struct caller_slot *slot_of(struct callers *callers, const struct lane *lanes,
                                   uint32_t process, uint32_t correlation)
{
    struct caller_slot *slots = callers->slots;
    size_t count = 2 * callers->calls;
    uint64_t mixed = ((uint64_t)process << 32 | correlation) * UINT64_C(0x9e3779b97f4a7c15);
    size_t at = (size_t)((mixed ^ mixed >> 32) % count);
    while (slots[at].correlation != 0 &&
           (slots[at].correlation != correlation || lanes[slots[at].lane].process != process))
        at = at + 1 < count ? at + 1 : 0;
    return &slots[at];
}

static void enter_lane(struct callers *callers, const struct lane *lanes, uint32_t id)
{
    const struct lane *lane = &lanes[id];
    for (size_t r = 0; r < lane->rows.count; r++) {
        for (size_t i = 0; i < row_count(lane->rows.items[r]); i++) {
            uint32_t correlation = row_slice(lane->rows.items[r], i).arg;
            struct caller_slot *slot = slot_of(callers, lanes, lane->process, correlation);
            if (slot->correlation == 0)
                *slot = (struct caller_slot){correlation, id};
        }
    }
}

static size_t count_calls(const struct lane *lanes, size_t count)
{
    size_t calls = 0;
    for (size_t id = 0; id < count; id++)
        if (lanes[id].kind == LANE_CALLS)
            calls += lane_count(&lanes[id]);
    return calls;
}

/* Without the memory for a table, searching goes on. */
void callers_searched(struct callers *callers, const struct lane *lanes, size_t count,
                      size_t searched)
{
    pthread_mutex_lock(&callers->lock);
    if (callers->calls == 0)
        callers->calls = count_calls(lanes, count) + 1;
    callers->searched += searched;
    if (!callers->slots && callers->searched > callers->calls) {
        callers->searched = 0;
        callers->slots = calloc(2 * callers->calls, sizeof *callers->slots);
        for (uint32_t id = 0; callers->slots && id < count; id++)
            if (lanes[id].kind == LANE_CALLS)
                enter_lane(callers, lanes, id);
    }
    pthread_mutex_unlock(&callers->lock);
}

bool callers_find(struct callers *callers, const struct lane *lanes, uint32_t process,
                  uint32_t correlation, uint32_t *lane)
{
    pthread_mutex_lock(&callers->lock);
    const struct caller_slot *slot =
        callers->slots ? slot_of(callers, lanes, process, correlation) : NULL;
    if (slot)
        *lane = slot->correlation ? slot->lane : NO_ID;
    pthread_mutex_unlock(&callers->lock);
    return slot != NULL;
}
