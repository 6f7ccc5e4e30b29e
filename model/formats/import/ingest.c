/* Filters slices by time, and holds the trace to its memory. */
#include "model/formats/import/ingest.h"

#include <inttypes.h>

#include "model/base/units.h"

enum {
    SLICE_BYTES = 25, /* in a row, with its share of the pyramid */
    MAX_SLICES = 2000000000
};

bool ingest_wants(const struct ingest *ingest, struct span times)
{
    return (ingest->wants_span && times.to_ns >= ingest->span.from_ns &&
            times.from_ns <= ingest->span.to_ns) ||
           (times.to_ns >= ingest->lead.from_ns && times.from_ns < ingest->lead.to_ns);
}

bool ingest_fits(const struct ingest *ingest, uint64_t coming, struct error *error)
{
    static const char fix[] = "Open a part of it with --from and --to";
    if (ingest->trace->failed)
        return error_set(error, "memory ran out while reading %s. %s", ingest->path, fix);
    if (coming > MAX_SLICES)
        return error_set(error, "%s has more than the limit of %d events. %s", ingest->path,
                         MAX_SLICES, fix);
    uint64_t needed_bytes = trace_memory_bytes(ingest->trace) + coming * SLICE_BYTES;
    if (needed_bytes <= ingest->memory_bytes)
        return true;
    if (coming == 0)
        return error_set(error,
                         "%s needs more than the %s of memory that it may take. %s, or allow "
                         "more with --memory",
                         ingest->path, units_bytes(ingest->memory_bytes).text, fix);
    return error_set(error,
                     "%s needs about %s of memory for %" PRIu64
                     " events, and may take %s. %s, or allow more with --memory",
                     ingest->path, units_bytes(needed_bytes).text, coming,
                     units_bytes(ingest->memory_bytes).text, fix);
}
