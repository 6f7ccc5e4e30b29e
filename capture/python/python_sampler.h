/* Watches one process's CPython from outside: the names of its threads and of itself, sampled
 * stacks, the holder of the GIL, and collections. It only reads the process's memory. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_SAMPLER_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_SAMPLER_H

#include "model/trace/forget.h"

struct python_sampler;

/* For any process, since one may start Python later. Trace times are clock_now_ns() less `zero_ns`.
 * Without `stacks` it finds only the names and the GIL's address. NULL when memory runs out. */
struct python_sampler *python_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           bool stacks);
/* Adds what has been sampled, and moves the coverage. Called every 10 to 50 ms. */
void python_sampler_poll(struct python_sampler *sampler);
void python_sampler_renumber(struct python_sampler *sampler, const struct renumbering *renumbering);
/* Adds what is left. Takes NULL. */
void python_sampler_close(struct python_sampler *sampler);

/* The bytes of the process that hold the GIL's mutexes and conditions; false until known. */
bool python_sampler_gil(const struct python_sampler *sampler, uint64_t *address,
                        uint64_t *size_bytes);
/* Whether it fills this thread's LANE_STACKS. */
bool python_sampler_has_thread(const struct python_sampler *sampler, int32_t tid);
/* The clock_now_ns() of the last sample that it has added, or of when it found the interpreter.
 * TIME_MAX while it samples none. */
int64_t python_sampler_given_to_ns(const struct python_sampler *sampler);

#endif
