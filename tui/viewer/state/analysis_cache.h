/* The slow results that screens show: the verdict, the stages and the Top tables. Each is kept
 * until another span is asked for, so that no key waits for one twice. */
#ifndef DSTOP_TUI_VIEWER_STATE_ANALYSIS_CACHE_H
#define DSTOP_TUI_VIEWER_STATE_ANALYSIS_CACHE_H

#include "model/analysis/stages/stages.h"
#include "model/analysis/stalls/stalls.h"
#include "model/analysis/summary/top.h"
#include "model/analysis/summary/top_sites.h"
#include "model/analysis/verdict/analysis.h"

enum analysis_kind {
    ANALYSIS_VERDICT,
    ANALYSIS_STAGES,
    ANALYSIS_TOP,
    ANALYSIS_SITES,
    ANALYSIS_KINDS
};

enum analysis_pace {
    PACE_AT_ONCE,
    PACE_ASIDE,   /* on another thread: the trace must never change again */
    PACE_ROLLING, /* at once, but so seldom that it takes about a hundredth of a core */
};

struct cached_analysis {
    struct span span;
    bool failed; /* memory ran out */
    struct analysis *analysis;
    struct stages stages;
    struct stalls stalls; /* with the stages */
    struct top top;
    enum top_figure sorted_by;
    struct top_sites sites;
};

struct analysis_cache;

struct analysis_cache *analysis_cache_open(const struct trace *trace, const char *const *models,
                                           size_t model_count);
/* False if a thread still reads the trace, which must then be left open. */
bool analysis_cache_close(struct analysis_cache *cache);
/* NULL while it is being worked out. Good until the next call for its kind. */
struct cached_analysis *analysis_cache_get(struct analysis_cache *cache, enum analysis_kind kind,
                                           struct span span, enum analysis_pace pace);
/* Whether working out the rolling results again now would take more than their share of a core. */
bool analysis_cache_resting(const struct analysis_cache *cache);
/* Whether one is being worked out, or has been since the last call. */
bool analysis_cache_pending(struct analysis_cache *cache);

#endif
