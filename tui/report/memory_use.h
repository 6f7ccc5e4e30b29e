/* Memory in use, of the board, the GPUs and the processes, in both reports. */
#ifndef DSTOP_TUI_REPORT_MEMORY_USE_H
#define DSTOP_TUI_REPORT_MEMORY_USE_H

#include "model/base/units.h"
#include "model/io/json.h"
#include "model/trace/trace.h"

/* The top's `memory`. */
void memory_use_json(struct json *json, const struct trace *trace, struct span span);
/* A process's `memory` and `gpu_memory`. */
void memory_use_process_json(struct json *json, const struct trace *trace, uint32_t process,
                             struct span span);
/* The most that the process's meter with that key read, or a dash. */
struct units_text memory_use_peak(const struct trace *trace, uint32_t process, const char *key,
                                  struct span span);
/* Prints nothing where nothing was read. */
void memory_use_text(const struct trace *trace, struct span span);

#endif
