/* Finds the launches in another tool's file that have no kernel. Profilers drop records without a
 * word, and the GPU would then look idle. */
#ifndef DSTOP_MODEL_FORMATS_IMPORT_LAUNCH_AUDIT_H
#define DSTOP_MODEL_FORMATS_IMPORT_LAUNCH_AUDIT_H

#include "model/formats/import/ingest.h"

struct launch_audit;

/* With `guessed`, the file does not say whose its GPU work is, so any process's will do. */
struct launch_audit *launch_audit_open(struct ingest *ingest, bool guessed);
void launch_audit_close(struct launch_audit *audit);
/* These two are told of the whole file, also of what lies outside the part that is loaded. */
void launch_audit_work(struct launch_audit *audit, uint32_t process, struct slice work);
void launch_audit_call(struct launch_audit *audit, uint32_t process, struct slice call,
                       bool failed);
/* With the trace committed and covered: adds the process's losses, and gives their count and that
 * of its launches. */
uint64_t launch_audit_finish(struct launch_audit *audit, uint32_t process, uint64_t *launches);

#endif
