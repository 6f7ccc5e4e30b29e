/* A turn is drawn only as far as it is known. One whose end never came is lost time, since another
 * context may have held the GPU in it. */
#include "capture/orin/ctxsw_turns.h"

#include <string.h>

#define PART_NS (250 * MS_NS)
#define SLACK_NS MS_NS

enum {
    PID_MOST = 1 << 22
};

struct ctxsw_entry {
    uint8_t tag, machine;
    uint16_t sequence;
    uint32_t context;
    uint64_t pid, ticks;
};

_Static_assert(sizeof(struct ctxsw_entry) == CTXSW_ENTRY_BYTES, "as the driver writes it");

enum tag_meaning {
    TAG_UNKNOWN,
    TAG_PASSING,
    TAG_STARTS,
    TAG_ENDS,
    TAG_RESET
};

/* 0x01 only asks for a switch: the context runs on until one of the acknowledgements. 0x03 says
 * that it has been saved, and 0x04 that the next is being restored. */
static const uint8_t meanings[UINT8_MAX + 1] = {
    [0x00] = TAG_PASSING, [0x01] = TAG_PASSING, [0x02] = TAG_ENDS,  [0x03] = TAG_ENDS,
    [0x04] = TAG_PASSING, [0x05] = TAG_STARTS,  [0x0a] = TAG_ENDS,  [0x0b] = TAG_ENDS,
    [0x0c] = TAG_ENDS,    [0x0d] = TAG_ENDS,    [0xfe] = TAG_RESET,
};

struct ctxsw_turns ctxsw_turns_begin(int64_t began_ns)
{
    return (struct ctxsw_turns){.settled_ns = began_ns, .last_ns = TIME_MIN, .untouched = true};
}

static struct span settle(struct ctxsw_turns *turns, int64_t time_ns)
{
    struct span span = {turns->settled_ns, max_ns(time_ns, turns->settled_ns)};
    turns->settled_ns = span.to_ns;
    return span;
}

void ctxsw_turns_lose(struct ctxsw_turns *turns, int64_t time_ns, uint64_t count,
                      engine_events *seen)
{
    (void)ARRAY_PUSH(
        *seen, engine_event_lost(1U << ENGINE_GPU, settle(turns, time_ns), turns->missing + count));
    turns->missing = 0;
    turns->held = turns->untouched = false;
}

static void hold(struct ctxsw_turns *turns, const struct ctxsw_entry *entry, uint16_t flags)
{
    turns->turn = (struct engine_event){.kind = SLICE_RESIDENT,
                                        .engines = 1U << ENGINE_GPU,
                                        .pid = (int32_t)entry->pid,
                                        .context = entry->context,
                                        .flags = flags};
    turns->held = true;
    turns->untouched = false;
}

static void give(struct ctxsw_turns *turns, int64_t time_ns, uint16_t flags, engine_events *seen)
{
    struct engine_event turn = turns->turn;
    turn.span = settle(turns, time_ns);
    turn.flags |= flags;
    if (span_length_ns(turn.span) > 0)
        (void)ARRAY_PUSH(*seen, turn);
}

static void take_start(struct ctxsw_turns *turns, const struct ctxsw_entry *entry, int64_t time_ns,
                       engine_events *seen)
{
    if (turns->held)
        ctxsw_turns_lose(turns, time_ns, 1, seen);
    settle(turns, time_ns);
    hold(turns, entry, 0);
}

/* A context that leaves in the first switch has been there since tracing began. */
static void take_end(struct ctxsw_turns *turns, const struct ctxsw_entry *entry, int64_t time_ns,
                     engine_events *seen)
{
    if (turns->untouched)
        hold(turns, entry, LABEL_CUT_START);
    if (turns->held && turns->turn.context == entry->context)
        give(turns, time_ns, 0, seen);
    else if (turns->held)
        ctxsw_turns_lose(turns, time_ns, 2, seen);
    settle(turns, time_ns);
    turns->held = false;
}

/* The driver stamps a reset itself, so it may overtake entries that are still in the hardware. */
static bool is_possible(const struct ctxsw_turns *turns, const struct ctxsw_entry *entry,
                        int64_t time_ns, int64_t now_ns)
{
    enum tag_meaning meaning = meanings[entry->tag];
    return meaning != TAG_UNKNOWN && entry->machine == 0 && entry->pid <= PID_MOST &&
           (entry->context != 0 || meaning == TAG_RESET) && time_ns <= now_ns + SLACK_NS &&
           time_ns >= max_ns(turns->last_ns - SLACK_NS, turns->settled_ns - SECOND_NS);
}

static void take_entry(struct ctxsw_turns *turns, const struct ctxsw_entry *entry, int64_t time_ns,
                       int64_t now_ns, engine_events *seen)
{
    enum tag_meaning meaning = meanings[entry->tag];
    turns->entries++;
    turns->overflowed |= entry->sequence != turns->sequence;
    turns->missing += (uint16_t)(entry->sequence - turns->sequence);
    turns->sequence = (uint16_t)(entry->sequence + 1);
    if (!is_possible(turns, entry, time_ns, now_ns)) {
        turns->impossible++;
        turns->missing++;
        return;
    }
    time_ns = min_ns(time_ns, now_ns);
    if (turns->missing || meaning == TAG_RESET)
        ctxsw_turns_lose(turns, time_ns, meaning == TAG_RESET, seen);
    if (meaning != TAG_RESET)
        turns->last_ns = time_ns;
    if (meaning == TAG_STARTS)
        take_start(turns, entry, time_ns, seen);
    else if (meaning == TAG_ENDS)
        take_end(turns, entry, time_ns, seen);
}

void ctxsw_turns_take(struct ctxsw_turns *turns, const void *entries, size_t count,
                      const struct timer_map *map, int64_t now_ns, engine_events *seen)
{
    for (size_t i = 0; i < count; i++) {
        struct ctxsw_entry entry;
        memcpy(&entry, (const char *)entries + i * sizeof entry, sizeof entry);
        take_entry(turns, &entry, timer_map_time_ns(map, entry.ticks), now_ns, seen);
    }
}

void ctxsw_turns_reach(struct ctxsw_turns *turns, int64_t time_ns, bool last, engine_events *seen)
{
    if (!last && time_ns - turns->settled_ns < PART_NS)
        return;
    if (turns->missing) {
        ctxsw_turns_lose(turns, time_ns, 0, seen);
    } else if (turns->held) {
        give(turns, time_ns, LABEL_CUT_END, seen);
        turns->turn.flags = LABEL_CUT_START;
    }
}
