/* Looks for a thread to borrow, and borrows it. */
#ifndef DSTOP_CAPTURE_ATTACH_THREAD_SEARCH_H
#define DSTOP_CAPTURE_ATTACH_THREAD_SEARCH_H

#include "capture/attach/inject.h"

/* One round, on one snapshot. `began_ns` is when the first round began: standards drop a little
 * with time. ATTACH_BUSY means that nothing was loaded, and another round may do better. With no
 * library it only judges the seccomp filters. */
enum attach_result thread_search_round(const struct layout *layout,
                                       const struct attach_library *library, int64_t began_ns,
                                       struct error *error);

#endif
