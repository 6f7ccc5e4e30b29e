/* The slow results that screens show: the verdict, the stages and the Top table. Each is kept until
 * another span is asked for, so that no key waits for one twice. */
#ifndef DSTOP_TUI_VIEWER_STATE_ANALYSIS_CACHE_H
#define DSTOP_TUI_VIEWER_STATE_ANALYSIS_CACHE_H

#include "model/analysis/verdict/analysis.h"
#include "model/analysis/stages/stages.h"
#include "model/analysis/summary/top.h"

enum answer_kind {
    ANSWER_VERDICT,
    ANSWER_STAGES,
    ANSWER_TOP,
    ANSWER_KINDS
};

enum answer_pace {
    PACE_AT_ONCE,
    PACE_ASIDE,   /* on another thread: the trace must never change again */
    PACE_ROLLING, /* at once, but so seldom that it takes about a hundredth of a core */
};

struct answer {
    struct span span;
    bool failed; /* memory ran out */
    struct analysis *analysis;
    struct stages stages;
    struct top top;
    enum top_figure sorted_by;
};

struct answers;

struct answers *answers_open(const struct trace *trace, const char *const *models,
                             size_t model_count);
/* False if a thread still reads the trace, which must then be left open. */
bool answers_close(struct answers *answers);
/* NULL while it is being worked out. Good until the next call for its kind. */
struct answer *answers_get(struct answers *answers, enum answer_kind kind, struct span span,
                           enum answer_pace pace);
/* Whether one is being worked out, or has been since the last call. */
bool answers_pending(struct answers *answers);

#endif
