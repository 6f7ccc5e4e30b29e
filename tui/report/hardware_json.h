/* What the counters, residency and engines' jobs show, in the report for scripts. */
#ifndef DSTOP_TUI_REPORT_HARDWARE_JSON_H
#define DSTOP_TUI_REPORT_HARDWARE_JSON_H

#include "model/analysis/results/results.h"
#include "model/io/json.h"

/* A GPU's `bound_by` and `counters`. */
void hardware_json_counters(struct json *json, const struct counter_figures *counters);
/* A model's or a kernel's `counters`. */
void hardware_json_own(struct json *json, const struct own_counters *counters);
/* The top's `untraced_gpus`, `residency` and `engines`. */
void hardware_json_put(struct json *json, const struct analysis *analysis);

#endif
