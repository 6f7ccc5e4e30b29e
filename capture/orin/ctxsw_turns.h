/* Makes turns on the GPU out of the entries of nvgpu's context-switch trace. It does no I/O. */
#ifndef DSTOP_CAPTURE_ORIN_CTXSW_TURNS_H
#define DSTOP_CAPTURE_ORIN_CTXSW_TURNS_H

#include "capture/orin/engine_event.h"
#include "capture/orin/timer_map.h"

enum {
    CTXSW_ENTRY_BYTES = 24
};

struct ctxsw_turns {
    int64_t settled_ns; /* all before this has been given out */
    int64_t last_ns;    /* of the last entry */
    uint16_t sequence;  /* of the next */
    bool untouched;     /* nothing has switched or been lost since tracing began */
    bool held;          /* and then by: */
    struct engine_event turn;
    uint64_t missing; /* entries that were lost since `settled_ns` */
    uint64_t entries, impossible;
    bool overflowed; /* a gap has shown */
};

/* `began_ns` is when tracing was switched on. */
struct ctxsw_turns ctxsw_turns_begin(int64_t began_ns);
/* Takes whole entries that were read before `now_ns`. A turn's pid is the host's. */
void ctxsw_turns_take(struct ctxsw_turns *turns, const void *entries, size_t count,
                      const struct timer_map *map, int64_t now_ns, engine_events *seen);
/* Entries up to this time may be missing, though no gap has shown it yet. */
void ctxsw_turns_lose(struct ctxsw_turns *turns, int64_t time_ns, uint64_t count,
                      engine_events *seen);
/* Every entry up to this time has been taken. Gives out the open turn so far, if that is long or
 * if this is the `last` call. Such parts of one turn are marked as cut. */
void ctxsw_turns_reach(struct ctxsw_turns *turns, int64_t time_ns, bool last, engine_events *seen);

#endif
