/* Whether a stopped thread is at a point where it can call dlopen. */
#ifndef DSTOP_CAPTURE_ATTACH_SAFE_POINT_H
#define DSTOP_CAPTURE_ATTACH_SAFE_POINT_H

#include "capture/attach/tracee.h"

/* Whether any thread is in the dynamic loader. Needs no stop. */
bool safe_point_loader_busy(const struct layout *layout);
/* Changes whenever a library is loaded or unloaded. */
uint64_t safe_point_loader_digest(const struct layout *layout);
/* NULL at a safe point; else what the thread is doing, to follow "it was". `strict` also refuses
 * a thread that is probably, but not surely, outside a signal handler. If the loader was free just
 * before the stop, another thread that has taken it since is no objection: it could as well do so
 * a moment later. */
const char *safe_point_objection(const struct tracee *tracee, bool strict, bool loader_was_free);

#endif
