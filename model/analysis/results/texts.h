/* The text that an analysis owns, and the names by which it calls the things of a trace. */
#ifndef DSTOP_MODEL_ANALYSIS_RESULTS_TEXTS_H
#define DSTOP_MODEL_ANALYSIS_RESULTS_TEXTS_H

#include "model/trace/trace.h"

struct texts {
    struct intern *table;
    bool failed; /* memory ran out, and some text is "" */
};

/* What these return lives as long as the table. */
const char *texts_format(struct texts *texts, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Cut short, if need be, to fit in a sentence. */
const char *texts_brief(struct texts *texts, const char *text);
/* "thread detector", or by its id. */
const char *texts_thread(struct texts *texts, const struct trace *trace, uint32_t thread);
/* "stream 13" or "the default stream". */
const char *texts_stream(struct texts *texts, const struct trace *trace, uint32_t stream);
/* "at app.py:42"; with no line, "in detect". */
const char *texts_place(struct texts *texts, const struct trace *trace, uint32_t site);
/* "infer (4112)". */
const char *texts_process(struct texts *texts, const struct trace *trace, uint32_t process);
/* The same of one that need not be in the trace. Its name may be "", and its pid 0. */
const char *texts_outsider(struct texts *texts, const char *name, int32_t pid);

#endif
