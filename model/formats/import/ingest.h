/* Where a reader puts its slices. It keeps those that the current pass over the file wants. */
#ifndef DSTOP_MODEL_FORMATS_IMPORT_INGEST_H
#define DSTOP_MODEL_FORMATS_IMPORT_INGEST_H

#include "model/base/error.h"
#include "model/formats/import/strays.h"
#include "model/trace/trace.h"

/* A longer slice is a misread clock. The second limit keeps every sum of lengths from overflowing.
 */
#define INGEST_LONGEST_NS (SECOND_NS * 3600 * 24 * 365)
#define INGEST_TOTAL_NS (INGEST_LONGEST_NS * 64)

struct ingest {
    struct trace *trace;
    const char *path;
    uint64_t memory_bytes; /* the most that the trace may take */

    unsigned pass;   /* from 0; a reader counts oddities in the first only */
    bool wants_span; /* slices that touch `span` are kept */
    struct span span;
    struct span lead;     /* so are those that end here and may explain later GPU work */
    struct span extent;   /* of every slice that was offered */
    bool framed;          /* the file itself gave the window and the zero */
    uint64_t refused;     /* slices with impossible times */
    struct span believed; /* a slice that is not within this is in another clock */
    struct strays strays; /* gathered in the first pass, unless the file is framed */
    uint64_t astray;      /* slices that were not believed */
    int64_t total_ns;     /* the lengths of those that were kept */

    double progress;      /* of this pass, from 0 to 1; the reader sets it */
    int64_t whole_ns;     /* a reader that goes in time order has offered all that starts earlier */
    uint64_t uncommitted; /* slices that such a reader has gone through since the last commit */
};

static inline bool ingest_believes(const struct ingest *ingest, struct slice slice)
{
    return ingest->believed.from_ns <= slice.start_ns && slice.end_ns <= ingest->believed.to_ns;
}

static inline void ingest_add(struct ingest *ingest, uint32_t lane, struct slice slice)
{
    if (lane == NO_ID)
        return;
    if (slice.start_ns < TIME_MIN || slice.end_ns < slice.start_ns || slice.end_ns > TIME_MAX ||
        slice.end_ns - slice.start_ns >
            min_ns(INGEST_LONGEST_NS, INGEST_TOTAL_NS - ingest->total_ns)) {
        ingest->refused += ingest->pass == 0;
        return;
    }
    if (!ingest_believes(ingest, slice)) {
        ingest->astray += ingest->pass == 0;
        return;
    }
    if (!ingest->framed && ingest->pass == 0) {
        strays_add(&ingest->strays, slice.start_ns);
        /* What has no end of its own is given the file's. */
        if (slice.label != NO_ID &&
            !(trace_label(ingest->trace, slice.label)->flags & LABEL_CUT_END))
            strays_add(&ingest->strays, slice.end_ns);
    }
    ingest->extent = span_hull(ingest->extent, slice_span(slice));
    bool wanted =
        slice.end_ns >= ingest->span.from_ns
            ? ingest->wants_span && slice.start_ns <= ingest->span.to_ns
            : slice.end_ns >= ingest->lead.from_ns && slice.end_ns < ingest->lead.to_ns &&
                  kinds_lane_is(ingest->trace->lanes.items[lane].kind, LANE_EXPLAINS_WORK);
    if (wanted && trace_add_slice(ingest->trace, lane, slice))
        ingest->total_ns += slice.end_ns - slice.start_ns;
}

/* Whether any slice within these times could be kept. */
bool ingest_wants(const struct ingest *ingest, struct span times);
/* False, with the message, if the trace would outgrow its memory with `coming` more slices. */
bool ingest_fits(const struct ingest *ingest, uint64_t coming, struct error *error);

#endif
