/* The paths' health, in the report for scripts. */
#ifndef DSTOP_TUI_REPORT_PIPELINES_JSON_H
#define DSTOP_TUI_REPORT_PIPELINES_JSON_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/io/json.h"

void pipelines_json_put(struct json *json, const struct trace *trace,
                        const struct pipelines *pipelines);

#endif
