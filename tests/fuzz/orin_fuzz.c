/* The input is what an Orin's drivers might give. It is read as nvgpu's entries, and again as the
 * engines' tracepoints, with timers that start at 0 so that small numbers are possible times. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "capture/orin/ctxsw_turns.h"
#include "tests/fuzz/loading.h"
#include "tests/support/orin_bytes.h"

enum {
    RECORD_BYTES = 40
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    struct timer_map map = {.tick_ns = 32768, .count = 1};
    struct ctxsw_turns turns = ctxsw_turns_begin(0);
    struct job_join join = {0};
    engine_events seen = {0};
    ctxsw_turns_take(&turns, bytes, count / CTXSW_ENTRY_BYTES, &map, 3 * SECOND_NS, &seen);
    ctxsw_turns_reach(&turns, 3 * SECOND_NS, true, &seen);
    for (size_t i = 1; i < seen.count; i++)
        assert(seen.items[i].span.from_ns >= seen.items[i - 1].span.to_ns);

    bool loaded = orin_bytes_load(&join, 0);
    assert(loaded);
    for (size_t at = 0; at + RECORD_BYTES <= count; at += RECORD_BYTES) {
        struct perf_sample sample = {bytes + at, .size_bytes = RECORD_BYTES};
        int64_t time_ns = bytes[at + 2] * 10 * MS_NS;
        job_join_take(&join, &(struct perf_record){.time_ns = time_ns, .sample = &sample});
        if (bytes[at + 3] & 1)
            job_join_reach(&join, &map, time_ns, false, &seen);
    }
    job_join_reach(&join, &map, 3 * SECOND_NS, true, &seen);
    assert(join.submitted.count + join.timed.count + join.fresh.count == 0);
    for (size_t i = 0; i < seen.count; i++) {
        struct span span = seen.items[i].span;
        assert(span.from_ns > -30 * SECOND_NS && span.to_ns <= 3 * SECOND_NS);
        assert(span.from_ns <= span.to_ns || seen.items[i].kind == SLICE_ENGINE_LOST);
    }
    job_join_release(&join);
    free(seen.items);
    return 0;
}
