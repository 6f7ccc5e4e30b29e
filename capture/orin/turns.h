/* Makes turns on the GPU out of the entries of nvgpu's context-switch trace. It does no I/O. */
#ifndef DSTOP_CAPTURE_ORIN_TURNS_H
#define DSTOP_CAPTURE_ORIN_TURNS_H

#include "capture/orin/sighting.h"
#include "capture/orin/timer_map.h"

enum {
    TURNS_ENTRY_BYTES = 24
};

struct turns {
    int64_t settled_ns; /* all before this has been given out */
    int64_t last_ns;    /* of the last entry */
    uint16_t sequence;  /* of the next */
    bool untouched;     /* nothing has switched or been lost since tracing began */
    bool held;          /* and then by: */
    struct sighting turn;
    uint64_t missing; /* entries that were lost since `settled_ns` */
    uint64_t entries, impossible;
};

/* `began_ns` is when tracing was switched on. */
struct turns turns_begin(int64_t began_ns);
/* Takes whole entries that were read before `now_ns`. A turn's pid is the host's. */
void turns_take(struct turns *turns, const void *entries, size_t count, const struct timer_map *map,
                int64_t now_ns, sightings *seen);
/* Entries up to this time may be missing, though no gap has shown it yet. */
void turns_lose(struct turns *turns, int64_t time_ns, uint64_t count, sightings *seen);
/* Every entry up to this time has been taken. Gives out the open turn so far, if that is long or
 * if this is the `last` call. Such parts of one turn are marked as cut. */
void turns_reach(struct turns *turns, int64_t time_ns, bool last, sightings *seen);

#endif
