/* Puts a journey together from the stretches in which the frame was in a thread, in a queue or on
 * the GPU. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_ITINERARY_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_ITINERARY_H

#include "model/analysis/journey/time_parts.h"
#include "model/analysis/work/spans.h"

struct itinerary {
    const struct trace *trace;
    struct journey *journey;
    struct time_parts parts; /* whose `failed` is set whenever memory runs out */
    bool shortened;          /* there were more steps than are kept */
};

/* A step of that kind and name over the span, with nothing else known of it. */
struct journey_step itinerary_step(enum step_kind kind, const char *name, struct span span);
void itinerary_add(struct itinerary *itinerary, struct journey_step step);
/* Adds a sentence to the remark, once. */
void itinerary_remark(struct itinerary *itinerary, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The user's line at which samples found the thread most in the span, or 0. */
uint32_t itinerary_site(struct itinerary *itinerary, uint32_t thread, struct span span);
/* Sets the span and its parts, and what is in doubt. False when memory has run out. */
bool itinerary_finish(struct itinerary *itinerary);

#endif
