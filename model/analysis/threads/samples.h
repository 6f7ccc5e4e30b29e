/* Where a thread was, by its sampled stacks. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_SAMPLES_H
#define DSTOP_MODEL_ANALYSIS_THREADS_SAMPLES_H

#include "model/trace/trace.h"

struct site_time {
    uint32_t site;  /* as sites_or_library gives it */
    uint32_t stack; /* the one with most time among those that have this site */
    int64_t time_ns;
};

typedef ARRAY(struct site_time) site_times;

/* Sums time by stack, and then by site. Starts as zeros. */
struct site_tally {
    struct intern *ids;
    site_times stacks;
    bool failed;
};

/* A stack that a sample saw within the span, the last if there were several; or 0. */
uint32_t samples_within(const struct trace *trace, uint32_t thread, struct span span);
/* The stack of the sample that is nearest in time, before or after, for a wait that ends then;
 * 0 where none stands for it, or the thread is known to have run. */
uint32_t samples_nearest(const struct trace *trace, uint32_t thread, int64_t time_ns);
/* Replaces the array's content with the thread's sites, largest first. False when memory runs out.
 */
bool samples_sites(const struct trace *trace, uint32_t thread, struct span span, site_times *sites);

void samples_tally_add(struct site_tally *tally, uint32_t stack, int64_t time_ns);
/* Adds the samples that were taken within a span, which may be shorter than the time between two.
 */
void samples_tally_within(struct site_tally *tally, const struct trace *trace, uint32_t thread,
                          struct span span);
/* As samples_sites. It releases the tally. */
bool samples_tally_finish(struct site_tally *tally, const struct trace *trace, site_times *sites);
/* A function's time is spread over its lines. This is the largest site of the function with the
 * most time; NULL if there are none. */
const struct site_time *samples_top_site(const struct trace *trace, const site_times *sites);

#endif
