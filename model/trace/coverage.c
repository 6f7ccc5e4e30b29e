/* Reads the processes' covered spans and the list of losses. */
#include "model/trace/coverage.h"

static bool touches(const struct loss *loss, struct span span)
{
    return loss->span.from_ns < span.to_ns && loss->span.to_ns >= span.from_ns;
}

enum coverage coverage_of(const struct trace *trace, uint32_t process, uint32_t thread,
                          enum source source, struct span span)
{
    for (size_t i = 0; i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        if (loss->process == process && (loss->sources >> source & 1) && touches(loss, span) &&
            (thread == NO_ID || loss->thread == NO_ID || loss->thread == thread))
            return COVERAGE_LOST;
    }
    if (span.from_ns < trace->window.from_ns ||
        span.to_ns > min_ns(trace->window.to_ns, trace->loaded_ns))
        return COVERAGE_UNKNOWN;
    const struct process *owner = &trace->processes.items[process];
    struct span alive = span_clip(span, owner->life), covered = owner->covered[source];
    bool cuda = source_descriptors[source].traits & SOURCE_IS_CUDA;
    if (alive.to_ns < alive.from_ns || (cuda && (owner->flags & PROCESS_NO_CUDA)))
        return COVERAGE_KNOWN;
    bool inside = span_length_ns(covered) > 0 && covered.from_ns <= alive.from_ns &&
                  alive.to_ns <= covered.to_ns;
    return inside ? COVERAGE_KNOWN : COVERAGE_UNKNOWN;
}

bool coverage_recorded(const struct trace *trace, uint32_t process, enum source source)
{
    return span_length_ns(trace->processes.items[process].covered[source]) > 0;
}

uint64_t coverage_lost(const struct trace *trace, struct span span)
{
    uint64_t count = 0;
    for (size_t i = 0; i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        if (loss->span.from_ns <= span.to_ns && loss->span.to_ns >= span.from_ns &&
            (loss->sources == 0 || (loss->sources & ~kinds_sources_with(SOURCE_HAS_STACKS))))
            count += loss->count;
    }
    return count;
}

uint64_t coverage_lost_by(const struct trace *trace, uint32_t process)
{
    uint64_t count = 0;
    for (size_t i = 0; i < trace->losses.count; i++)
        count += trace->losses.items[i].process == process ? trace->losses.items[i].count : 0;
    return count;
}

bool coverage_complete(const struct trace *trace, struct span span)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (trace->notes.items[i].level == NOTE_INCOMPLETE)
            return false;
    return coverage_lost(trace, span) == 0;
}
