/* Threads, with their states and sites, in the report for scripts. */
#ifndef DSTOP_TUI_REPORT_THREADS_JSON_H
#define DSTOP_TUI_REPORT_THREADS_JSON_H

#include "model/io/json.h"
#include "model/trace/trace.h"

/* null for 0. */
void threads_json_site(struct json *json, const char *key, const struct trace *trace,
                       uint32_t site);
/* The process's `threads`. */
void threads_json_put(struct json *json, const struct trace *trace, uint32_t process,
                      struct span span);

#endif
