/* Where the samples of a span found each thread: one entry for each thread and site. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_TOP_SITES_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_TOP_SITES_H

#include "model/analysis/summary/state_sums.h"
#include "model/trace/correlation.h"

struct site_entry {
    uint32_t thread, site;
    int64_t time_ns;
    struct state_times states; /* time_ns by the state that the samples met, where that is known */
    struct placed longest;
};

/* Starts as zeros; free(entries.items) ends it. */
typedef ARRAY(struct site_entry) site_entries;

/* False when memory runs out. */
bool top_sites_find(const struct trace *trace, struct span span, site_entries *entries);
/* Largest first, by time or else by the part of it spent running. */
void top_sites_sort(site_entries *entries, bool by_running);

#endif
