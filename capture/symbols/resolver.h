/* Turns addresses of one process's native code into the trace's frames. The trace's thread only.
 *
 * Each `time_ns` is when the addresses were taken, on clock_now_ns()'s clock: it tells a library
 * from one that was later loaded in its place. A stack is trace_add_frame's link of the innermost
 * frame: 0 for none, and NO_ID past the trace's budget. An address in no file gives a frame whose
 * module and file are "[unknown]". */
#ifndef DSTOP_CAPTURE_SYMBOLS_RESOLVER_H
#define DSTOP_CAPTURE_SYMBOLS_RESOLVER_H

#include "model/trace/forget.h"

enum {
    RESOLVER_MOST_ADDRESSES = 128 /* outer ones are left out */
};

struct resolver;

/* Open it while the process lives: it reads the mappings, and goes on working once the process has
 * ended. Resolvers share the files that they read. NULL when memory runs out. */
struct resolver *resolver_open(struct trace *trace, uint32_t process);
/* Takes NULL. */
void resolver_close(struct resolver *resolver);
void resolver_renumber(struct resolver *resolver, const struct renumbering *renumbering);

/* Return addresses, innermost first, signed or not. For the address of an instruction itself, add
 * 1. The outermost frame's caller is `caller`: 0, or a stack such as Python's. */
uint32_t resolver_stack(struct resolver *resolver, const uint64_t *addresses, size_t count,
                        uint32_t caller, int64_t time_ns);
/* The caller for a stack whose outer frames are missing: one frame, "[truncated]". */
uint32_t resolver_cut(struct resolver *resolver);
/* One frame for the function that starts at this address, such as a callback. */
uint32_t resolver_function(struct resolver *resolver, uint64_t address, int64_t time_ns);
/* For unwinder.h. Lent. */
struct address_space *resolver_space(struct resolver *resolver);

#endif
