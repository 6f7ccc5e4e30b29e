/* The hardware's lanes, for a scene of either kind. */
#ifndef DSTOP_TESTS_SUPPORT_SCENE_HARDWARE_H
#define DSTOP_TESTS_SUPPORT_SCENE_HARDWARE_H

#include "model/trace/hardware.h"
#include "tests/support/scene.h"

/* These add a pending slice, with times in microseconds. */
void scene_sample(struct trace *trace, enum counter counter, enum slice_kind kind, int64_t from_us,
                  int64_t to_us, uint32_t arg);
/* A SLICE_RESIDENT or SLICE_ENGINE_LOST. */
void scene_turn(struct trace *trace, enum slice_kind kind, const char *name, int64_t from_us,
                int64_t to_us, uint32_t arg);
/* From the first thread, 100 µs after it was submitted. */
void scene_job(struct trace *trace, int64_t from_us, int64_t to_us);

/* For each frame in [first, end), in ms: all four counters at 80% from 1 to 4 and else at 0; the
 * first process holds the GPU, but from 2 to 3 pid 77 does, under the scene's name; a decoder's job
 * from 1 to 7. Frame 4 has losses in all three. */
void scene_add_hardware(struct scene *scene, int first, int end);

#endif
