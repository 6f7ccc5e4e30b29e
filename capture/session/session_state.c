/* Keeps coverage and losses within the window. */
#include "capture/session/session_state.h"

#include "model/base/units.h"

/* A counter that jumps by more than this was not written by an agent. */
#define MAX_LOSS UINT64_C(1000000000000)

uint32_t session_state_wire_sources(uint32_t sources)
{
    static const uint32_t bits[SOURCE_COUNT] = {
        [SOURCE_RANGES] = WIRE_SOURCE_RANGES, [SOURCE_ELEMENTS] = WIRE_SOURCE_ELEMENTS,
        [SOURCE_CALLS] = WIRE_SOURCE_CALLS,   [SOURCE_KERNELS] = WIRE_SOURCE_KERNELS,
        [SOURCE_COPIES] = WIRE_SOURCE_COPIES, [SOURCE_MEMSETS] = WIRE_SOURCE_MEMSETS,
        [SOURCE_SITES] = WIRE_SOURCE_SITES,
    };
    uint32_t wire = 0;
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        wire |= sources >> source & 1 ? bits[source] : 0;
    return wire;
}

static struct span in_trace(const struct session_state *shared, struct span span)
{
    return (struct span){max_ns(span.from_ns - shared->zero_ns, 0),
                         min_ns(span.to_ns - shared->zero_ns, shared->end_ns)};
}

void session_state_lose(const struct session_state *shared, uint32_t process, uint32_t sources,
                        struct span span, uint64_t count)
{
    span = in_trace(shared, span);
    if (count == 0 || count > MAX_LOSS || span.to_ns < span.from_ns)
        return;
    trace_add_loss(shared->trace, (struct loss){process, NO_ID, sources, span, count});
}

void session_state_cover(const struct session_state *shared, uint32_t process, uint32_t sources,
                         struct span span)
{
    struct span added = in_trace(shared, span);
    sources &= shared->options->sources;
    for (size_t source = 0; source < SOURCE_COUNT && added.from_ns <= added.to_ns; source++) {
        struct span *covered = &shared->trace->processes.items[process].covered[source];
        if (!(sources >> source & 1))
            continue;
        if (span_length_ns(*covered) == 0)
            *covered = added;
        else if (covered->to_ns < added.from_ns)
            session_state_lose(shared, process, 1U << source,
                               (struct span){covered->to_ns + shared->zero_ns, span.from_ns}, 1);
        covered->to_ns = max_ns(covered->to_ns, added.to_ns);
    }
}

void session_state_note_late(const struct session_state *shared, uint32_t process, int64_t from_ns)
{
    if (from_ns > shared->zero_ns &&
        (shared->options->sources & kinds_sources_with(SOURCE_IS_HOOKED)))
        trace_add_note(
            shared->trace, NOTE_INCOMPLETE, "entered-late", process,
            "process %d was at work before dstop could record it, at %s. To record a "
            "process from its first event, start the pipeline with: dstop run -- COMMAND",
            shared->trace->processes.items[process].pid,
            units_time(from_ns - shared->zero_ns).text);
}
