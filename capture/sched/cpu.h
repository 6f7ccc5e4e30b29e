/* Follows one process's threads: their names, when each was on a CPU, and their states. Exact from
 * perf's records where those are allowed; otherwise sampled, with a note that says so. */
#ifndef DSTOP_CAPTURE_SCHED_CPU_H
#define DSTOP_CAPTURE_SCHED_CPU_H

#include "model/trace/forget.h"

struct cpu;

/* Trace times are clock_now_ns() less `zero_ns`. Threads are added under the ids that the user
 * sees. NULL only when memory runs out. */
struct cpu *cpu_open(struct trace *trace, uint32_t process, int64_t zero_ns);
/* Adds slices, losses and new threads, and moves the coverage. Called every 10 to 50 ms; it
 * paces its own reading of /proc. */
void cpu_poll(struct cpu *cpu);
/* A wait on a futex in these bytes of the process is a wait for the GIL. */
void cpu_set_gil(struct cpu *cpu, uint64_t address, uint64_t size_bytes);
void cpu_renumber(struct cpu *cpu, const struct renumbering *renumbering);
/* Adds what is left, also when the process has ended. */
void cpu_close(struct cpu *cpu);
/* Why perf_event_open failed with this errno, and the fix. */
const char *cpu_refusal(int cause);

#endif
