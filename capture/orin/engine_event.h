/* What an Orin's sources see: turns on the GPU, engines' jobs, and time that is not whole. Times
 * are on dstop's clock. */
#ifndef DSTOP_CAPTURE_ORIN_ENGINE_EVENT_H
#define DSTOP_CAPTURE_ORIN_ENGINE_EVENT_H

#include "model/base/array.h"
#include "model/trace/label.h"
#include "model/trace/row.h"

enum orin_engine {
    ENGINE_GPU,
    ENGINE_DECODER,
    ENGINE_DECODER1,
    ENGINE_ENCODER,
    ENGINE_ENCODER1,
    ENGINE_VIC,
    ENGINE_OFA,
    ENGINE_DLA,
    ENGINE_DLA1,
    ENGINE_PVA,
    ENGINES
};

#define ENGINES_WITH_JOBS ((1U << ENGINES) - 1 - (1U << ENGINE_GPU))

struct engine_event {
    enum slice_kind kind; /* SLICE_RESIDENT, SLICE_JOB or SLICE_ENGINE_LOST */
    uint32_t engines;     /* bits; only a loss has several */
    struct span span;
    int64_t submitted_ns; /* of a job */
    int32_t pid, tid;
    uint32_t context; /* of a turn */
    uint32_t lost;    /* records; 0 where nothing was being recorded */
    uint16_t flags;   /* LABEL_CUT_START and LABEL_CUT_END */
    char name[16];    /* the process's */
};

typedef ARRAY(struct engine_event) engine_events;

static inline struct engine_event engine_event_lost(uint32_t engines, struct span span,
                                                    uint64_t count)
{
    return (struct engine_event){.kind = SLICE_ENGINE_LOST,
                                 .engines = engines,
                                 .span = span,
                                 .lost = count < UINT32_MAX ? (uint32_t)count : UINT32_MAX};
}

/* Widens a loss, which may still be all zeros, to take in another. */
static inline void engine_event_widen(struct engine_event *loss, const struct engine_event *more)
{
    struct span span = {min_ns(loss->span.from_ns, more->span.from_ns),
                        max_ns(loss->span.to_ns, more->span.to_ns)};
    *loss = engine_event_lost(loss->engines | more->engines, loss->engines ? span : more->span,
                              (uint64_t)loss->lost +
                                  (more->kind == SLICE_ENGINE_LOST ? more->lost : 1));
}

#endif
