/* Where the samples of a span found each thread: one entry for each thread and site. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_TOP_SITES_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_TOP_SITES_H

#include "model/analysis/summary/state_sums.h"
#include "model/trace/correlation.h"

struct site_entry {
    uint32_t thread, site;
    int64_t time_ns;
    struct state_times states; /* time_ns by state, where that is known */
    struct placed longest;
};

typedef ARRAY(struct site_entry) site_entries;

/* The same entries twice, largest first: by time, and by the part of it spent running. */
struct top_sites {
    site_entries by_time, by_running;
};

/* False when memory runs out. Release the result either way. */
bool top_sites_find(const struct trace *trace, struct span span, struct top_sites *top);
void top_sites_release(struct top_sites *top);

#endif
