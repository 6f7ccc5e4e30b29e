/* The words for rates and predictions, which the report, the viewer and diff have in common. */
#ifndef DSTOP_TUI_REPORT_WORDING_H
#define DSTOP_TUI_REPORT_WORDING_H

#include "model/analysis/results/results.h"
#include "model/base/units.h"

/* Returned by value, as a units_text is. Empty where there is nothing to say. Not yet sanitised. */
struct wording {
    char text[768];
};

/* What does not fit is cut off. */
void wording_append(struct wording *words, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* At least three figures: "0.250", "61.0", "1240". A dash for one that was not measured. */
struct units_text wording_rate(double rate_hz);
/* The buffers in a queue, usually and at most: "1 (4)". */
struct units_text wording_held(int64_t held, int64_t most_held);
/* "1.43x (1.30-1.55x)" */
struct wording wording_speedup(double speedup, double low, double high);
/* "more frames", "would hurt" */
const char *wording_outlook(enum outlook outlook);
/* "latency +68%" */
struct wording wording_latency(const struct change *change);
/* Each model's untraced rate before and after the change, and what becomes of a frame's latency. */
struct wording wording_effect(const struct gpu_result *gpu, const struct change *change);
/* "1.29x over taking turns ..." */
struct wording wording_gain(const struct gpu_result *gpu);
/* What must be true of models that only their waits tell apart. */
struct wording wording_proviso(const struct gpu_result *gpu);
/* What a model's `kernels` counts: "kernels", "graphs", or both. */
const char *wording_launched(const struct gpu_result *gpu);
/* "lowered the rates by about 12%" */
struct wording wording_slowdown(double slowdown);

#endif
