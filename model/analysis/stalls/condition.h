/* What --when waits for: "gap>150ms", or "NAME>40ms" for one call of a stage. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_CONDITION_H
#define DSTOP_MODEL_ANALYSIS_STALLS_CONDITION_H

#include "model/base/error.h"
#include "model/trace/trace.h"

struct condition {
    char name[256];   /* "" for a gap */
    int64_t bound_ns; /* only a longer time meets it; above 0 */
    char text[320];   /* in its plain form: "gap>150ms" */
};

/* The error says how to write it. */
bool condition_parse(const char *text, struct condition *condition, struct error *error);
/* A capture keeps the condition in a note, so that its report shows what met it. */
void condition_note(struct trace *trace, const struct condition *condition);
/* False where the trace has none. */
bool condition_of(const struct trace *trace, struct condition *condition);

#endif
