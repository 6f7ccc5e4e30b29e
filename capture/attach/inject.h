/* What a borrowed thread is made to do. */
#ifndef DSTOP_CAPTURE_ATTACH_INJECT_H
#define DSTOP_CAPTURE_ATTACH_INJECT_H

#include "capture/attach/result.h"
#include "capture/attach/tracee.h"
#include "model/base/error.h"

/* The thread is prepared, and at a safe point. Its errno and descriptors end as they began. */
enum attach_result inject_library(struct tracee *tracee, const struct attach_library *library,
                                  struct error *error);
void inject_explain_start(int32_t pid, int cause, struct error *error);

#endif
