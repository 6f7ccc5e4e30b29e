/* Writes a bottleneck's sentence and its evidence. What does not fit is cut off. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SENTENCES_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SENTENCES_H

#include "model/analysis/stages/stage.h"
#include "model/base/units.h"

/* One that names nothing but its process, which may be NO_ID. */
struct bottleneck sentences_blank(uint32_t process);
/* Replaces the sentence. */
void sentences_say(struct bottleneck *bottleneck, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds to the evidence. */
void sentences_show(struct bottleneck *bottleneck, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* "29.9/s" */
struct units_text sentences_rate(double rate_hz);

#endif
