/* Filters slices by time, and holds the trace to its memory. */
#include "model/formats/import/ingest.h"

#include <inttypes.h>

#include "model/base/units.h"

enum {
    SLICE_BYTES = 25, /* in a row, with its share of the pyramid */
    MAX_SLICES = 2000000000
};

bool intake_wants(const struct intake *intake, struct span times)
{
    return (intake->wants_span && times.to_ns >= intake->span.from_ns &&
            times.from_ns <= intake->span.to_ns) ||
           (times.to_ns >= intake->lead.from_ns && times.from_ns < intake->lead.to_ns);
}

bool intake_fits(const struct intake *intake, uint64_t coming, struct error *error)
{
    static const char fix[] = "Open a part of it with --from and --to";
    if (intake->trace->failed)
        return error_set(error, "memory ran out while reading %s. %s", intake->path, fix);
    if (coming > MAX_SLICES)
        return error_set(error, "%s has more than the limit of %d events. %s", intake->path,
                         MAX_SLICES, fix);
    uint64_t needed_bytes = trace_memory_bytes(intake->trace) + coming * SLICE_BYTES;
    if (needed_bytes <= intake->memory_bytes)
        return true;
    if (coming == 0)
        return error_set(error,
                         "%s needs more than the %s of memory that it may take. %s, or allow "
                         "more with --memory",
                         intake->path, units_bytes(intake->memory_bytes).text, fix);
    return error_set(error,
                     "%s needs about %s of memory for %" PRIu64
                     " events, and may take %s. %s, or allow more with --memory",
                     intake->path, units_bytes(needed_bytes).text, coming,
                     units_bytes(intake->memory_bytes).text, fix);
}
