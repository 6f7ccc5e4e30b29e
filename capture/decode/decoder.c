/* Turns the target's thread ids and times into the trace's. */
#include "capture/decode/decoder.h"

#include <stdlib.h>

#include "capture/process/proc.h"

/* A call can have been blocked for this long when the window opens. */
#define OLDEST_NS (-SECOND_NS * 86400 * 365)

/* A thread that has already ended keeps the id that it had inside. */
static int32_t outer_tid(int32_t pid, int32_t inner_tid)
{
    proc_ids tids = {0};
    int32_t found = proc_inner_id(pid, pid) == inner_tid ? pid : 0;
    proc_threads(pid, &tids);
    for (size_t i = tids.count; !found && i-- > 0;)
        if (proc_inner_id(pid, tids.items[i]) == inner_tid)
            found = tids.items[i];
    free(tids.items);
    return found ? found : inner_tid;
}

static uint32_t find_thread(struct decoder *decoder, int32_t inner_tid)
{
    if (!ARRAY_RESERVE(decoder->threads, decoder->threads.count + 1))
        return NO_ID;
    uint32_t id = intern_add(decoder->tids, &inner_tid, sizeof inner_tid);
    if (id == decoder->threads.count) {
        int32_t pid = decoder->trace->processes.items[decoder->process].pid;
        int32_t tid = decoder->nested_ids ? outer_tid(pid, inner_tid) : inner_tid;
        decoder->threads.items[decoder->threads.count++] =
            trace_thread(decoder->trace, decoder->process, tid);
    }
    return id == NO_ID ? NO_ID : decoder->threads.items[id];
}

uint32_t decoder_thread(struct decoder *decoder, int32_t inner_tid)
{
    if (inner_tid != decoder->latest_tid || decoder->latest_thread == NO_ID) {
        decoder->latest_tid = inner_tid;
        decoder->latest_thread = find_thread(decoder, inner_tid);
    }
    return decoder->latest_thread;
}

bool decoder_time(struct decoder *decoder, int64_t theirs_ns, int64_t *time_ns)
{
    if (!__builtin_add_overflow(theirs_ns, decoder->shift_ns, time_ns) && *time_ns > OLDEST_NS &&
        *time_ns < decoder->now_ns + SECOND_NS)
        return true;
    decoder->malformed++;
    return false;
}

bool decoder_slice(struct decoder *decoder, enum lane_kind kind, uint32_t owner, struct slice slice)
{
    if (slice.end_ns < slice.start_ns)
        decoder->malformed++;
    if (slice.end_ns < slice.start_ns || slice.end_ns < 0 || slice.start_ns >= decoder->end_ns)
        return false;
    return trace_add_slice(decoder->trace, trace_lane(decoder->trace, kind, owner), slice);
}
