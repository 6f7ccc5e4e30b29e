/* Loads a shared library into a running process, which never notices. */
#ifndef DSTOP_CAPTURE_ATTACH_ATTACH_H
#define DSTOP_CAPTURE_ATTACH_ATTACH_H

#include <stdint.h>

#include "capture/attach/result.h"
#include "model/base/error.h"

/* The target puts the image in a memfd of that name and dlopens it, under a path that it has never
 * used, and closes the descriptor; unless an agent that it holds already exports `start`. That is
 * then called. All this runs on one borrowed thread. Blocks for a few milliseconds as a rule and a
 * few seconds at most; may be called from any thread, for several targets at once. The error names
 * the cause and the fix. */
enum attach_result attach_load(int32_t pid, const struct attach_library *library,
                               struct error *error);
/* What attach_load would refuse for. It runs nothing in the process, and stops a thread for a
 * moment only to read a seccomp filter. */
enum attach_result attach_check(int32_t pid, struct error *error);
/* The words for an errno with which the agent could not open a window. */
void attach_explain_start(int32_t pid, int cause, struct error *error);

#endif
