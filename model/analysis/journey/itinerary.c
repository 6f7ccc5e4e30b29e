/* The frame's time runs from the start of its first step to the end of its last. */
#include "model/analysis/journey/itinerary.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/samples.h"
#include "model/naming/sites.h"
#include "model/trace/coverage.h"

enum {
    MOST_STEPS = 2000
};

struct journey_step itinerary_step(enum step_kind kind, const char *name, struct span span)
{
    struct journey_step step = {.kind = kind,
                                .thread = NO_ID,
                                .stream = NO_ID,
                                .span = {span.from_ns, max_ns(span.from_ns, span.to_ns)},
                                .count = 1,
                                .busy_ns = span_length_ns(span),
                                .at = {.lane = NO_ID}};
    snprintf(step.name, sizeof step.name, "%.*s", (int)sizeof step.name - 1, name);
    return step;
}

void itinerary_add(struct itinerary *itinerary, struct journey_step step)
{
    struct journey *journey = itinerary->journey;
    journey->span = span_hull(journey->span, step.span);
    itinerary->shortened |= journey->steps.count == MOST_STEPS;
    if (!itinerary->shortened)
        itinerary->parts.failed |= !ARRAY_PUSH(journey->steps, step);
}

void itinerary_remark(struct itinerary *itinerary, const char *format, ...)
{
    char *remark = itinerary->journey->remark, sentence[300];
    size_t used = strlen(remark);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    if (!strstr(remark, sentence))
        snprintf(remark + used, sizeof itinerary->journey->remark - used, "%s%s", used ? " " : "",
                 sentence);
}

uint32_t itinerary_site(struct itinerary *itinerary, uint32_t thread, struct span span)
{
    const struct trace *trace = itinerary->trace;
    struct site_tally tally = {0};
    site_times sites = {0};
    samples_tally_within(&tally, trace, thread, span);
    itinerary->parts.failed |= !samples_tally_finish(&tally, trace, &sites);
    const struct site_time *top = samples_top_site(trace, &sites);
    uint32_t site = top ? sites_of(trace, top->stack) : 0;
    free(sites.items);
    return site;
}

static void remark_on_losses(struct itinerary *itinerary)
{
    const struct journey *journey = itinerary->journey;
    uint32_t sources = kinds_sources_with(SOURCE_IS_HOOKED | SOURCE_IS_CUDA);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (sources >> source & 1 && coverage_of(itinerary->trace, journey->process, NO_ID, source,
                                                 journey->span) == COVERAGE_LOST)
            itinerary_remark(itinerary, "Records were lost in this time, so steps may be missing.");
}

bool itinerary_finish(struct itinerary *itinerary)
{
    struct journey *journey = itinerary->journey;
    if (journey->ending != JOURNEY_NONE) {
        journey->gpu_ns = time_parts_sum(&itinerary->parts, journey->span, journey->parts_ns);
        remark_on_losses(itinerary);
    }
    if (itinerary->parts.sampled)
        itinerary_remark(itinerary,
                         "The threads' states come from samples, so the parts are rough.");
    if (itinerary->shortened)
        itinerary_remark(itinerary, "Only the first %d steps are listed.", MOST_STEPS);
    free(itinerary->parts.edges.items);
    return !itinerary->parts.failed;
}
