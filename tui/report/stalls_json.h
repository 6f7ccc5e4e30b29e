/* The stalls, in the report for scripts. */
#ifndef DSTOP_TUI_REPORT_STALLS_JSON_H
#define DSTOP_TUI_REPORT_STALLS_JSON_H

#include "model/analysis/stalls/stall.h"
#include "model/io/json.h"

/* The top's `stalls`, `stalls_judged` and `stalls_omitted`. */
void stalls_json_put(struct json *json, const struct trace *trace, const struct stalls *stalls);

#endif
