/* Where a reader puts its slices. It keeps those that the current pass over the file wants. */
#ifndef DSTOP_MODEL_FORMATS_IMPORT_INGEST_H
#define DSTOP_MODEL_FORMATS_IMPORT_INGEST_H

#include "model/base/error.h"
#include "model/trace/trace.h"

/* A longer slice is a misread clock. The second limit keeps every sum of lengths from overflowing.
 */
#define INTAKE_LONGEST_NS (SECOND_NS * 3600 * 24 * 365)
#define INTAKE_TOTAL_NS (INTAKE_LONGEST_NS * 64)

struct intake {
    struct trace *trace;
    const char *path;
    uint64_t size_bytes;   /* of the file */
    uint64_t memory_bytes; /* the most that the trace may take */

    unsigned pass;   /* from 0; a reader counts oddities in the first only */
    bool wants_span; /* slices that touch `span` are kept */
    struct span span;
    struct span lead;   /* so are those that end here and may explain later GPU work */
    struct span extent; /* of every slice that was offered */
    bool framed;        /* the file itself gave the window and the zero */
    uint64_t refused;   /* slices with impossible times */
    int64_t total_ns;   /* the lengths of those that were kept */

    double progress;      /* of this pass, from 0 to 1; the reader sets it */
    int64_t whole_ns;     /* a reader that goes in time order has offered all that starts earlier */
    uint64_t uncommitted; /* slices that such a reader has gone through since the last commit */
};

static inline bool intake_leads(enum lane_kind kind)
{
    return kind == LANE_RANGES || kind == LANE_SPANS || kind == LANE_CALLS || kind == LANE_SYNCS ||
           kind == LANE_METER;
}

static inline void intake_add(struct intake *intake, uint32_t lane, struct slice slice)
{
    if (lane == NO_ID)
        return;
    if (slice.start_ns < TIME_MIN || slice.end_ns < slice.start_ns || slice.end_ns > TIME_MAX ||
        slice.end_ns - slice.start_ns >
            min_ns(INTAKE_LONGEST_NS, INTAKE_TOTAL_NS - intake->total_ns)) {
        intake->refused += intake->pass == 0;
        return;
    }
    intake->extent.from_ns = min_ns(intake->extent.from_ns, slice.start_ns);
    intake->extent.to_ns = max_ns(intake->extent.to_ns, slice.end_ns);
    bool wanted = slice.end_ns >= intake->span.from_ns
                      ? intake->wants_span && slice.start_ns <= intake->span.to_ns
                      : slice.end_ns >= intake->lead.from_ns && slice.end_ns < intake->lead.to_ns &&
                            intake_leads(intake->trace->lanes.items[lane].kind);
    if (wanted && trace_add_slice(intake->trace, lane, slice))
        intake->total_ns += slice.end_ns - slice.start_ns;
}

/* Whether any slice within these times could be kept. */
bool intake_wants(const struct intake *intake, struct span times);
/* False, with the message, if the trace would outgrow its memory with `coming` more slices. */
bool intake_fits(const struct intake *intake, uint64_t coming, struct error *error);

#endif
